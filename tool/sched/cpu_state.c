/*
 * An FXT context switch names two threads, but we see only our own. The other side is written as
 * the idle thread, which Perfetto knows by its weight and does not draw.
 *
 * Perfetto keeps a thread in its state until the next record, and the format has no state for
 * "unknown". Gaps use "suspended", which is used for nothing else.
 */
#include "sched/cpu_state.h"

#include <stdlib.h>

/* Fields of proc_pid_stat(5), counted from the one after the name. */
enum {
    STAT_STATE = 0,
    STAT_PRIORITY = 15,
    STAT_PROCESSOR = 36,
};

/* Perfetto has the kernel's scale of priorities, and hatches those of real-time threads. */
enum {
    PRIORITY_OFFSET = 100,
    USUAL_PRIORITY = 120,
};

struct thread {
    struct moment last; /* change */
    bool is_on_cpu;
    uint16_t state; /* otherwise */
    int priority;
};

struct cpu {
    struct thread *occupant;
    bool has_changed; /* since the beginning */
};

struct cpu_state {
    struct shared_writer *shared_writer;
    bool is_writing;
    uint64_t began_at;
    GHashTable *threads; /* by tid */
    size_t cpu_count;
    struct cpu cpus[];
};

struct cpu_state *cpu_state_new(size_t cpu_count, struct shared_writer *shared_writer)
{
    struct cpu_state *self = g_malloc0(sizeof *self + cpu_count * sizeof *self->cpus);
    *self = (struct cpu_state){shared_writer,
                               .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                               .cpu_count = cpu_count};
    return self;
}

void cpu_state_free(struct cpu_state *self)
{
    g_hash_table_unref(self->threads);
    g_free(self);
}

/* NULL if the thread has gone. */
static char **read_stat(struct process thread)
{
    g_autofree char *stat = process_file(&thread, "stat", NULL);
    const char *rest = stat ? g_strrstr(stat, ") ") : NULL;
    g_auto(GStrv) fields = rest ? g_strsplit(rest + strlen(") "), " ", 0) : NULL;
    return fields && g_strv_length(fields) > STAT_PROCESSOR ? g_steal_pointer(&fields) : NULL;
}

/* Scheduling records have no pid, so Perfetto must have met the thread before its first. */
static void introduce(struct cpu_state *self, struct thread *thread)
{
    if (!self->is_writing)
        return;
    struct process id = thread->last.thread;
    g_autofree char *name = process_thread_name(&id);
    shared_writer_name_thread(self->shared_writer, id.pid, id.tid, name ? name : "", NAME_GUESSED);
    g_auto(GStrv) stat = read_stat(id);
    thread->priority =
        stat ? PRIORITY_OFFSET + (int)strtol(stat[STAT_PRIORITY], NULL, 10) : USUAL_PRIORITY;
}

static usp_fxt_arg weight(const char *name, int32_t value)
{
    return (usp_fxt_arg){usp_fxt_text(name), USP_FXT_INT32, {.i = value}};
}

static void write_change(struct cpu_state *self, const struct thread *thread)
{
    if (!self->is_writing)
        return;
    const usp_fxt_arg weights[] = {
        weight("incoming_weight", thread->is_on_cpu ? thread->priority : INT32_MIN),
        weight("outgoing_weight", INT32_MIN),
    };
    pid_t tid = thread->last.thread.tid;
    usp_fxt_record record = {USP_FXT_WAKEUP, .tid = tid};
    if (thread->is_on_cpu)
        record = (usp_fxt_record){USP_FXT_CONTEXT_SWITCH, USP_FXT_THREAD_RUNNING, .id = tid,
                                  .args = weights, .arg_count = 2};
    else if (thread->state != USP_FXT_THREAD_NEW)
        record = (usp_fxt_record){USP_FXT_CONTEXT_SWITCH, thread->state, .tid = tid,
                                  .args = weights, .arg_count = 1};
    record.time = thread->last.time;
    record.cpu = thread->last.cpu;
    usp_fxt_write(shared_writer_writer(self->shared_writer), &record);
}

static int compare_changes(const void *one, const void *other)
{
    uint64_t first = ((const struct thread *)one)->last.time;
    uint64_t second = ((const struct thread *)other)->last.time;
    return (first > second) - (first < second);
}

void cpu_state_start_writing(struct cpu_state *self)
{
    self->is_writing = true;
    g_autoptr(GList) threads = g_list_sort(g_hash_table_get_values(self->threads), compare_changes);
    for (const GList *link = threads; link; link = link->next) {
        introduce(self, link->data);
        write_change(self, link->data);
    }
}

void cpu_state_begin(struct cpu_state *self, uint64_t time)
{
    self->began_at = time;
}

static struct thread *find_thread(const struct cpu_state *self, pid_t tid)
{
    return g_hash_table_lookup(self->threads, GINT_TO_POINTER(tid));
}

static struct thread *add_thread(struct cpu_state *self, const struct moment *moment)
{
    struct thread *thread = g_new(struct thread, 1);
    *thread = (struct thread){*moment, .state = USP_FXT_THREAD_NEW};
    g_hash_table_insert(self->threads, GINT_TO_POINTER(moment->thread.tid), thread);
    introduce(self, thread);
    return thread;
}

static void set_state(struct cpu_state *self, struct thread *thread, uint64_t time, uint16_t state)
{
    if (thread->is_on_cpu)
        self->cpus[thread->last.cpu].occupant = NULL;
    thread->is_on_cpu = false;
    thread->state = state;
    thread->last.time = MAX(thread->last.time, time);
    write_change(self, thread);
}

void cpu_state_enter(struct cpu_state *self, const struct moment *moment)
{
    struct cpu *cpu = &self->cpus[moment->cpu];
    if (moment->thread.tid <= 0) /* it is in a pid namespace that we cannot see */
        return;
    struct thread *thread = find_thread(self, moment->thread.tid) ?: add_thread(self, moment);
    if (cpu->occupant == thread)
        return;
    /* Whoever seems to be there has taken another id, by an exec. */
    if (cpu->occupant)
        set_state(self, cpu->occupant, moment->time, USP_FXT_THREAD_DEAD);
    if (thread->is_on_cpu)
        set_state(self, thread, moment->time, USP_FXT_THREAD_RUNNING);
    thread->last = *moment;
    thread->is_on_cpu = true;
    *cpu = (struct cpu){thread, true};
    write_change(self, thread);
}

/* A thread that is found on a CPU which has had no change has been there from the beginning. */
static void catch_up(struct cpu_state *self, const struct moment *moment)
{
    const struct cpu *cpu = &self->cpus[moment->cpu];
    if (!cpu->has_changed && !find_thread(self, moment->thread.tid))
        cpu_state_enter(self, &(struct moment){self->began_at, moment->cpu, moment->thread});
    else if (cpu->occupant)
        cpu_state_enter(self, moment);
}

void cpu_state_create(struct cpu_state *self, const struct moment *parent, struct process child)
{
    catch_up(self, parent);
    if (child.tid > 0 && !find_thread(self, child.tid))
        write_change(self, add_thread(self, &(struct moment){parent->time, parent->cpu, child}));
}

void cpu_state_leave(struct cpu_state *self, const struct moment *moment, uint16_t state)
{
    catch_up(self, moment);
    struct thread *thread = self->cpus[moment->cpu].occupant;
    if (!thread)
        return;
    set_state(self, thread, moment->time, state);
    if (state == USP_FXT_THREAD_DEAD)
        g_hash_table_remove(self->threads, GINT_TO_POINTER(thread->last.thread.tid));
}

size_t cpu_state_forget(struct cpu_state *self, uint64_t time)
{
    size_t count = g_hash_table_size(self->threads);
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, self->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        set_state(self, thread, time, USP_FXT_THREAD_SUSPENDED);
    g_hash_table_remove_all(self->threads);
    memset(self->cpus, 0, self->cpu_count * sizeof *self->cpus);
    return count;
}

static void find_unswitched(struct cpu_state *self, pid_t pid)
{
    g_autoptr(GArray) tids = process_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        struct process thread = {pid, g_array_index(tids, pid_t, i)};
        g_auto(GStrv) stat = find_thread(self, thread.tid) ? NULL : read_stat(thread);
        if (!stat || !g_str_equal(stat[STAT_STATE], "R"))
            continue;
        size_t cpu = strtoul(stat[STAT_PROCESSOR], NULL, 10);
        if (cpu < self->cpu_count && !self->cpus[cpu].has_changed)
            cpu_state_enter(self, &(struct moment){self->began_at, cpu, thread});
    }
}

void cpu_state_end(struct cpu_state *self, uint64_t time, const GArray *processes)
{
    for (guint i = 0; self->is_writing && i < processes->len; i++)
        find_unswitched(self, g_array_index(processes, pid_t, i));
    for (size_t cpu = 0; cpu < self->cpu_count; cpu++)
        if (self->cpus[cpu].occupant)
            set_state(self, self->cpus[cpu].occupant, time, USP_FXT_THREAD_RUNNING);
}
