#include "record/pipeline.h"

#include "code/source_set.h"
#include "jit/sources.h"

struct pipeline {
    struct sink sink;
    struct writer_thread *writer_thread;
    struct timeline *timeline; /* or NULL */
    struct unwinder *unwinder;
    GHashTable *uncounted; /* or NULL */
    GHashTable *processes; /* a pid to a table from each tid to its name, which may be NULL */
    struct stats stats;
    struct recipe first_recipe;
};

static GHashTable *threads_of(struct pipeline *self, pid_t pid)
{
    GHashTable *threads = g_hash_table_lookup(self->processes, GINT_TO_POINTER(pid));
    if (!threads) {
        threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(self->processes, GINT_TO_POINTER(pid), threads);
    }
    return threads;
}

static void executed(struct sink *sink, struct process thread)
{
    unwinder_forget(((struct pipeline *)sink)->unwinder, thread.pid);
}

static struct walk_result unwind(struct sink *sink, const struct snapshot *snapshot,
                                 const struct kernel_stack *kernel)
{
    struct pipeline *self = (struct pipeline *)sink;
    struct walk_result result = unwinder_unwind(self->unwinder, snapshot, kernel);
    for (char *notice; (notice = unwinder_take_notice(self->unwinder)); g_free(notice))
        stats_notice(&self->stats, "%s", notice);
    return result;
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
    stack_ref(sample->stack);
    writer_thread_add(self->writer_thread, message);
}

static void lost(struct sink *sink, enum loss_type reason, uint64_t samples)
{
    stats_lose(&((struct pipeline *)sink)->stats, reason, samples);
}

static void thread_named(struct sink *sink, struct process thread, const char *name)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *threads = threads_of(self, thread.pid);
    if (name && g_strcmp0(g_hash_table_lookup(threads, GINT_TO_POINTER(thread.tid)), name) != 0)
        writer_thread_add(
            self->writer_thread,
            (struct writer_message){MESSAGE_THREAD_NAME,
                                    .thread = {thread.pid, thread.tid, g_strdup(name)}});
    g_hash_table_insert(threads, GINT_TO_POINTER(thread.tid), g_strdup(name));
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
    if (!name && parent)
        name = g_strdup(g_hash_table_lookup(parent, GINT_TO_POINTER(parent_pid)));
    thread_named(sink, thread, name);
}

static void thread_ended(struct sink *sink, struct process thread)
{
    struct pipeline *self = (struct pipeline *)sink;
    GHashTable *threads = threads_of(self, thread.pid);
    g_hash_table_remove(threads, GINT_TO_POINTER(thread.tid));
    if (g_hash_table_size(threads) > 0)
        return;
    g_hash_table_remove(self->processes, GINT_TO_POINTER(thread.pid));
    unwinder_forget(self->unwinder, thread.pid);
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

struct pipeline *pipeline_new(void)
{
    struct pipeline *self = g_new0(struct pipeline, 1);
    self->sink = (struct sink){unwind,       count,    lost,   thread_started, thread_named,
                               thread_ended, executed, mapped, missed_mappings};
    source_types_guess_recipe(all_source_types(), &self->first_recipe);
    self->sink.first_recipe = &self->first_recipe;
    self->unwinder = unwinder_new(all_source_types());
    self->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    stats_init(&self->stats);
    return self;
}

void pipeline_free(struct pipeline *self)
{
    g_hash_table_unref(self->processes);
    unwinder_free(self->unwinder);
    stats_clear(&self->stats);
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

void pipeline_count_only_once(struct pipeline *self, GHashTable *tids)
{
    self->uncounted = tids;
}

void pipeline_next_file(struct pipeline *self)
{
    memset(self->stats.lost_in_file, 0, sizeof self->stats.lost_in_file);
}

struct sink *pipeline_sink(struct pipeline *self)
{
    return &self->sink;
}

struct stats *pipeline_stats(struct pipeline *self)
{
    return &self->stats;
}

void pipeline_prepare(struct pipeline *self, struct process process)
{
    unwinder_prepare(self->unwinder, process);
}
