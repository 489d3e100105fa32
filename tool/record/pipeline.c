#include "record/pipeline.h"

#include "base/rate_limit.h"
#include "capture/malloc/stand_ins.h"
#include "code/source_set.h"
#include "jit/sources.h"
#include "record/memory_counters.h"
#include "record/unread_time.h"

#define NAME_INTERVAL SECOND
#define LONGEST_HEAP_INTERVAL (2 * SECOND)
#define HEAP_TIME_SHARE 200 /* one part in */

struct named_thread {
    char *kernel_name, *runtime_name; /* either may be NULL */
    uint64_t sp;                      /* at its last walk, or 0 */
    uint64_t named_at, name_due;
};

struct pipeline {
    struct sink sink;
    struct writer_thread *writer_thread;
    struct timeline *timeline; /* or NULL */
    struct unwinder *unwinder;
    struct allocation_watch *watch; /* or NULL */
    GHashTable *uncounted;          /* or NULL */
    GHashTable *processes;          /* a pid to a table from each tid to its struct named_thread */
    struct rate_limit namings;
    uint64_t heaps_due;
    struct stats stats;
    struct unread_time *unread_time;
    struct recipe first_recipe;
    struct stand_ins *stand_ins; /* or NULL */
};

static void free_thread(void *element)
{
    struct named_thread *thread = element;
    g_free(thread->kernel_name);
    g_free(thread->runtime_name);
    g_free(thread);
}

static struct named_thread *find_thread(const struct pipeline *self, pid_t pid, pid_t tid)
{
    GHashTable *threads = g_hash_table_lookup(self->processes, GINT_TO_POINTER(pid));
    return threads ? g_hash_table_lookup(threads, GINT_TO_POINTER(tid)) : NULL;
}

static GHashTable *threads_of(struct pipeline *self, pid_t pid)
{
    GHashTable *threads = g_hash_table_lookup(self->processes, GINT_TO_POINTER(pid));
    if (!threads) {
        threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
        g_hash_table_insert(self->processes, GINT_TO_POINTER(pid), threads);
    }
    return threads;
}

static void forget_process(struct pipeline *self, pid_t pid)
{
    if (self->watch)
        allocation_watch_forget(self->watch, pid);
    unwinder_forget(self->unwinder, pid);
}

static void executed(struct sink *sink, struct process thread)
{
    forget_process((struct pipeline *)sink, thread.pid);
}

static struct walk_result unwind(struct sink *sink, const struct snapshot *snapshot,
                                 const struct kernel_stack *kernel)
{
    struct pipeline *self = (struct pipeline *)sink;
    struct walk_result result = unwinder_unwind(self->unwinder, snapshot, kernel);
    for (char *notice; (notice = unwinder_take_notice(self->unwinder)); g_free(notice))
        stats_notice(&self->stats, "%s", notice);
    struct named_thread *thread = find_thread(self, snapshot->pid, snapshot->tid);
    if (thread && snapshot->registers.known)
        thread->sp = snapshot->registers.value[REGISTER_SP];
    return result;
}

static void write_name(struct pipeline *self, struct process id, const char *name)
{
    writer_thread_add(
        self->writer_thread,
        (struct writer_message){MESSAGE_THREAD_NAME, .thread = {id.pid, id.tid, g_strdup(name)}});
}

static void ask_runtime_for_name(struct pipeline *self, struct process id,
                                 struct named_thread *thread)
{
    const struct named_thread *first = find_thread(self, id.pid, id.pid);
    struct thread_clues clues = {id, thread->sp, thread->kernel_name,
                                 first && g_strcmp0(first->kernel_name, thread->kernel_name) == 0};
    g_autofree char *name = unwinder_name_thread(self->unwinder, &clues);
    if (!name || g_strcmp0(name, thread->runtime_name) == 0)
        return;
    /* If the thread has ended, its stack may have been another's by the time that we asked. */
    g_autofree char *kernel_name = process_thread_name(&id);
    if (g_strcmp0(kernel_name, thread->kernel_name) != 0)
        return;
    write_name(self, id, name);
    g_free(thread->runtime_name);
    thread->runtime_name = g_steal_pointer(&name);
}

/* Names are set soon after a thread starts, and seldom later. The first's is also the process's. */
static void update_name(struct pipeline *self, const struct sample *sample)
{
    struct process id = sample->thread;
    struct named_thread *thread = id.tid != id.pid ? find_thread(self, id.pid, id.tid) : NULL;
    if (!thread || !thread->sp || !thread->kernel_name || sample->time < thread->name_due)
        return;
    uint64_t now = clock_now();
    if (!rate_limit_allows(&self->namings, now))
        return;
    thread->name_due = now + MIN(now - thread->named_at, NAME_INTERVAL);
    ask_runtime_for_name(self, id, thread);
    rate_limit_spend(&self->namings, now);
}

static void count(struct sink *sink, const struct sample *sample)
{
    struct pipeline *self = (struct pipeline *)sink;
    struct writer_message message = {MESSAGE_SAMPLE, .sample = *sample};
    if (self->uncounted) {
        if (!g_hash_table_remove(self->uncounted, GINT_TO_POINTER(sample->thread.tid)))
            return;
        message.sample.weight = 1;
    }
    if (writer_thread_is_behind(self->writer_thread)) {
        stats_lose(&self->stats, LOST_WRITING_BEHIND, message.sample.weight);
        return;
    }
    self->stats.samples += message.sample.weight;
    self->stats.outcomes[sample->stack->outcome] += message.sample.weight;
    unread_time_count(self->unread_time, &message.sample);
    update_name(self, sample);
    if (self->watch && !sample->is_waiting)
        allocation_watch_note(self->watch, sample->thread, sample->stack);
    stack_ref(sample->stack);
    writer_thread_add(self->writer_thread, message);
}

static void count_or_replace(struct sink *sink, const struct sample *sample)
{
    g_autoptr(Stack) stack = stand_ins_choose(((struct pipeline *)sink)->stand_ins, sample);
    count(sink, stack ? &(struct sample){SAMPLE_HELD, sample->time, sample->thread, stack,
                                         sample->weight, UNKNOWN_CPU, true, .is_waiting = true}
                      : sample);
}

static void allocated(struct sink *sink, const struct allocation *allocation)
{
    struct pipeline *self = (struct pipeline *)sink;
    if (writer_thread_is_behind(self->writer_thread)) {
        stats_lose(&self->stats, LOST_ALLOCATIONS, 1);
        return;
    }
    self->stats.allocations++;
    self->stats.allocated_bytes += allocation->bytes;
    struct writer_message message = {MESSAGE_ALLOCATION, .allocation = *allocation};
    message.allocation.type = g_strdup(allocation->type);
    stack_ref(allocation->stack);
    writer_thread_add(self->writer_thread, message);
}

/* Never dropped, or its block would seem to have leaked. */
static void released(struct sink *sink, uint64_t time, uint64_t block)
{
    writer_thread_add(
        ((struct pipeline *)sink)->writer_thread,
        (struct writer_message){MESSAGE_RELEASE, .allocation = {.time = time, .block = block}});
}

static void lost(struct sink *sink, enum loss_type reason, uint64_t samples)
{
    stats_lose(&((struct pipeline *)sink)->stats, reason, samples);
}

static void thread_named(struct sink *sink, struct process id, const char *name)
{
    struct pipeline *self = (struct pipeline *)sink;
    const struct named_thread *known = find_thread(self, id.pid, id.tid);
    if (known && g_strcmp0(known->kernel_name, name) == 0)
        return;
    if (name)
        write_name(self, id, name);
    struct named_thread named = {g_strdup(name), .sp = known ? known->sp : 0,
                                 .named_at = clock_now()};
    g_hash_table_insert(threads_of(self, id.pid), GINT_TO_POINTER(id.tid),
                        g_memdup2(&named, sizeof named));
}

static void thread_started(struct sink *sink, struct process thread, pid_t parent_pid)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *parent = g_hash_table_lookup(self->processes, GINT_TO_POINTER(parent_pid));
    if (parent && parent_pid != thread.pid)
        unwinder_forked(self->unwinder, thread, parent_pid);
    if (self->timeline && thread.tid == thread.pid)
        timeline_follow(self->timeline, thread.pid);
    g_autofree char *name = process_thread_name(&thread);
    const struct named_thread *first = find_thread(self, parent_pid, parent_pid);
    if (!name && first)
        name = g_strdup(first->kernel_name);
    thread_named(sink, thread, name);
}

static void thread_ended(struct sink *sink, struct process thread)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *threads = threads_of(self, thread.pid);
    g_hash_table_remove(threads, GINT_TO_POINTER(thread.tid));
    if (self->watch)
        allocation_watch_forget_thread(self->watch, thread);
    if (g_hash_table_size(threads) > 0)
        return;
    g_hash_table_remove(self->processes, GINT_TO_POINTER(thread.pid));
    forget_process(self, thread.pid);
}

static void mapped(struct sink *sink, struct process thread, const struct mapping *mapping,
                   uint64_t time)
{
    unwinder_mapped(((struct pipeline *)sink)->unwinder, thread, mapping, time);
}

static void missed_mappings(struct sink *sink, pid_t pid)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, self->processes);
    for (void *key; g_hash_table_iter_next(&processes, &key, NULL);) {
        pid_t each = GPOINTER_TO_INT(key);
        if (!pid || each == pid)
            unwinder_missed_mappings(self->unwinder, (struct process){each, each});
    }
}

static const struct recipe *recipe_of(struct sink *sink, pid_t pid)
{
    return unwinder_recipe(((struct pipeline *)sink)->unwinder, pid);
}

struct pipeline *pipeline_new(void)
{
    struct pipeline *self = g_new0(struct pipeline, 1);
    self->sink = (struct sink){unwind,          count,        lost,     thread_started,
                               thread_named,    thread_ended, executed, mapped,
                               missed_mappings, allocated,    released};
    source_types_guess_recipe(all_source_types(), &self->first_recipe);
    self->sink.first_recipe = &self->first_recipe;
    self->sink.recipe_of = recipe_of;
    self->unwinder = unwinder_new(all_source_types());
    self->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    stats_init(&self->stats);
    self->unread_time = unread_time_new();
    return self;
}

void pipeline_free(struct pipeline *self)
{
    g_clear_pointer(&self->watch, allocation_watch_free);
    g_hash_table_unref(self->processes);
    unread_time_free(self->unread_time);
    unwinder_free(self->unwinder);
    stats_clear(&self->stats);
    g_clear_pointer(&self->stand_ins, stand_ins_free);
    g_free(self);
}

void pipeline_connect(struct pipeline *self, struct writer_thread *writer_thread)
{
    self->writer_thread = writer_thread;
}

void pipeline_inform(struct pipeline *self, struct timeline *timeline)
{
    self->timeline = timeline;
}

void pipeline_watch_allocations(struct pipeline *self, const struct capture_plan *plan)
{
    self->watch = allocation_watch_new(plan, self->unwinder);
}

void pipeline_take_allocations(struct pipeline *self, bool is_last)
{
    if (!self->watch)
        return;
    allocation_watch_deliver(self->watch);
    if (is_last) {
        allocation_watch_stop(self->watch);
        g_clear_pointer(&self->watch, allocation_watch_free);
    }
}

void pipeline_count_only_once(struct pipeline *self, GHashTable *tids)
{
    self->uncounted = tids;
}

void pipeline_spread_malloc_waits(struct pipeline *self)
{
    self->stand_ins = stand_ins_new();
    self->sink.count = count_or_replace;
}

void pipeline_report_unread(struct pipeline *self)
{
    unread_time_report(self->unread_time, self->uncounted != NULL, &self->stats);
}

void pipeline_next_file(struct pipeline *self)
{
    memset(self->stats.lost_in_file, 0, sizeof self->stats.lost_in_file);
}

struct sink *pipeline_sink(struct pipeline *self)
{
    return &self->sink;
}

struct unwinder *pipeline_unwinder(struct pipeline *self)
{
    return self->unwinder;
}

struct stats *pipeline_stats(struct pipeline *self)
{
    return &self->stats;
}

void pipeline_prepare(struct pipeline *self, struct process process)
{
    unwinder_prepare(self->unwinder, process);
}

/* Runtimes are this thread's to ask. */
void pipeline_measure_heaps(struct pipeline *self)
{
    uint64_t start = clock_now();
    if (!self->timeline || start < self->heaps_due)
        return;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, self->processes);
    for (void *pid; g_hash_table_iter_next(&processes, &pid, NULL);) {
        uint64_t bytes = unwinder_heap_size(self->unwinder, GPOINTER_TO_INT(pid));
        if (bytes)
            memory_counters_note_heap(timeline_memory(self->timeline), GPOINTER_TO_INT(pid), bytes);
    }
    self->heaps_due = start + MIN((clock_now() - start) * HEAP_TIME_SHARE, LONGEST_HEAP_INTERVAL);
}
