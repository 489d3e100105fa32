#include "capture/perf_base.h"

#include <sys/sysmacros.h>

#include "base/clock.h"
#include "capture/tracee.h"

/*
 * A sample that wakes us costs the program an interrupt, so we drain by our own timer. Waking costs
 * us more than unwinding does, so how often depends on what has been seen lately.
 */
#define HURRIED_INTERVAL MILLISECOND /* after an exec, or while code is being replaced */
#define HURRY_TIME (20 * MILLISECOND)
#define WATCHFUL_INTERVAL (3 * MILLISECOND) /* while anything else changes, or could */
#define WATCHFUL_TIME (100 * MILLISECOND)
#define CALM_INTERVAL (15 * MILLISECOND)

#define LONGEST_THROTTLE (10 * MILLISECOND) /* it lasts until the next timer tick */

struct thread {
    pid_t pid;
    pid_t opener; /* whose events count for it; 0 until its first sample */
    bool is_in_exec;
    uint64_t throttled_at;
};

static struct thread *find_thread(struct perf_base *self, struct process id, pid_t parent)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(id.tid));
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->pid = id.pid;
        g_hash_table_insert(self->threads, GINT_TO_POINTER(id.tid), thread);
        self->plan.sink->thread_started(self->plan.sink, id, parent);
        if (self->pauser && !self->handover)
            pauser_follow(self->pauser, id, true);
    }
    return thread;
}

/* A thread that starts while we attach can inherit one event and be given another. */
static bool is_duplicate(struct perf_base *self, struct thread *thread, uint64_t event)
{
    pid_t opener =
        GPOINTER_TO_INT(g_hash_table_lookup(self->events.openers, GSIZE_TO_POINTER(event)));
    if (!thread->opener)
        thread->opener = opener;
    return opener && thread->opener != opener;
}

bool perf_base_admit(struct perf_base *self, struct snapshot *snapshot, uint64_t event,
                     bool in_kernel)
{
    struct process id = {snapshot->pid, snapshot->tid};
    struct thread *thread = id.tid > 0 ? find_thread(self, id, 0) : NULL;
    if (!thread || (event && is_duplicate(self, thread, event)) ||
        (self->handover && handover_covers(self->handover, id.tid, snapshot->time)))
        return false;
    self->accounted += event != 0;
    /* During an exec, the registers are still those of the program that has gone. */
    thread->is_in_exec &= in_kernel && snapshot->stack->size == 0;
    if (thread->is_in_exec || snapshot->registers.value[REGISTER_SP] == 0)
        snapshot->registers.known = 0;
    return true;
}

static void handle_mapping(struct perf_base *self, const struct mmap_record *record, uint64_t time)
{
    struct mapping mapping = {record->start,
                              record->start + record->size,
                              record->offset,
                              record->inode,
                              (char *)record->path,
                              true,
                              makedev(record->major, record->minor)};
    self->plan.sink->mapped(
        self->plan.sink, (struct process){(pid_t)record->pid, (pid_t)record->tid}, &mapping, time);
}

static void end_thread(struct perf_base *self, struct process id)
{
    self->ended_count++;
    if (self->handover)
        handover_forget(self->handover, id.tid);
    self->plan.sink->thread_ended(self->plan.sink, id);
}

/* A thread that calls exec takes the process's id, and no record says that its own has ended. */
static void end_other_threads(struct perf_base *self, struct process survivor)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, self->threads);
    for (void *tid, *thread; g_hash_table_iter_next(&threads, &tid, &thread);) {
        if (((struct thread *)thread)->pid == survivor.pid &&
            GPOINTER_TO_INT(tid) != survivor.tid) {
            end_thread(self, (struct process){survivor.pid, GPOINTER_TO_INT(tid)});
            g_hash_table_iter_remove(&threads);
        }
    }
}

static void hurry(struct perf_base *self, uint64_t from)
{
    self->hurry_until = MAX(self->hurry_until, from + HURRY_TIME);
}

void perf_base_heed(struct perf_base *self, const struct verdict *verdict, uint64_t time)
{
    if (verdict->outcome == OUTCOME_CODE_CHANGED)
        hurry(self, time);
    if (verdict->outcome != OUTCOME_OK || verdict->has_generated_code)
        self->watchful_until = time + WATCHFUL_TIME;
}

static void handle_comm(struct perf_base *self, const struct comm_record *record, uint64_t time)
{
    struct process id = {(pid_t)record->pid, (pid_t)record->tid};
    struct thread *thread = find_thread(self, id, 0);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        *thread = (struct thread){id.pid, .is_in_exec = true};
        hurry(self, time); /* it may be an interpreter */
        end_other_threads(self, id);
        self->plan.sink->executed(self->plan.sink, id);
    }
    self->plan.sink->thread_named(self->plan.sink, id, record->name);
}

static void handle_task(struct perf_base *self, const struct task_record *record)
{
    struct process id = {(pid_t)record->pid, (pid_t)record->tid};
    if (record->header.type == PERF_RECORD_FORK) {
        find_thread(self, id, (pid_t)record->parent_pid);
        if (self->handover && record->pid == record->parent_pid)
            handover_inherit(self->handover, id, (pid_t)record->parent_tid);
    } else if (g_hash_table_remove(self->threads, GINT_TO_POINTER(id.tid))) {
        end_thread(self, id);
    }
}

void perf_base_lose(struct perf_base *self, const char *reason, uint64_t samples)
{
    self->accounted += samples;
    if (samples)
        self->plan.sink->lost(self->plan.sink, reason, samples);
}

static void handle_throttle(struct perf_base *self, bool begins,
                            const struct perf_identity *identity)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(identity->tid));
    if (thread && begins)
        thread->throttled_at = identity->time;
    else if (thread)
        perf_base_lose(self, "throttled by the kernel",
                       MIN(identity->time - thread->throttled_at, LONGEST_THROTTLE) /
                           self->events.attributes.sample_period);
}

void perf_base_handle(struct perf_base *self, const struct perf_event_header *record,
                      const struct perf_identity *identity)
{
    self->watchful_until = identity->time + WATCHFUL_TIME;
    switch (record->type) {
    case PERF_RECORD_MMAP2:
        handle_mapping(self, (const struct mmap_record *)record, identity->time);
        break;
    case PERF_RECORD_COMM:
        handle_comm(self, (const struct comm_record *)record, identity->time);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        handle_task(self, (const struct task_record *)record);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        handle_throttle(self, record->type == PERF_RECORD_THROTTLE, identity);
        break;
    case PERF_RECORD_LOST:
        perf_base_lose(self, "ring was full", ((const struct lost_record *)record)->count);
        self->plan.sink->missed_mappings(self->plan.sink, 0);
        break;
    default:
        break;
    }
}

/* Takes the threads on which events have just been opened. */
static void begin(struct perf_base *self, pid_t pid)
{
    GArray *threads = self->events.threads;
    for (guint i = 0; i < threads->len; i++)
        find_thread(self, (struct process){pid, g_array_index(threads, pid_t, i)}, 0);
    g_array_set_size(threads, 0);
    if (!self->plan.command->pid) {
        perf_events_enable(&self->events, true);
        self->plan.sink->missed_mappings(self->plan.sink, pid);
    }
}

void perf_base_start(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    begin(self, self->plan.target.pid);
    hurry(self, clock_now());
}

bool perf_base_add(struct engine *engine, struct process process, GError **error)
{
    struct perf_base *self = (struct perf_base *)engine;
    self->drain(self); /* it may have inherited our events */
    if (g_hash_table_contains(self->threads, GINT_TO_POINTER(process.tid)))
        return true;
    bool is_added = perf_events_add(&self->events, process.pid, error);
    begin(self, process.pid);
    return is_added;
}

/* At random, so as not to fall into step with code that comes and goes. */
static uint64_t choose_interval(const struct perf_base *self, uint64_t now)
{
    gint32 usual = now < self->hurry_until      ? HURRIED_INTERVAL
                   : now < self->watchful_until ? WATCHFUL_INTERVAL
                                                : CALM_INTERVAL;
    return g_random_int_range(usual / 2, usual * 3 / 2);
}

uint64_t perf_base_run(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    self->drain(self);
    uint64_t next = self->pauser ? pauser_run(self->pauser) : NEVER, now = clock_now();
    return MIN(next, now + choose_interval(self, now));
}

void perf_base_let_go(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    if (self->pauser)
        pauser_let_go(self->pauser);
}

/*
 * The events add up CPU time whether or not it is sampled. Each thread's timer starts afresh on
 * each CPU, so what a thread has used of its last period goes unsampled: all, if it is short-lived.
 */
static void count_unsampled_time(struct perf_base *self, uint64_t periods, uint64_t explained)
{
    uint64_t missing = periods - MIN(periods, explained);
    uint64_t at_ends = MIN(missing, self->ended_count);
    if (!is_noise(at_ends, periods)) {
        perf_base_lose(self, LOST_AT_THREAD_END, at_ends);
        missing -= at_ends;
    }
    uint64_t threads = g_hash_table_size(self->threads) + self->ended_count;
    uint64_t unfinished = MIN(missing, threads * self->events.cpu_count);
    bool sees_kernel = !self->events.attributes.exclude_kernel;
    if (!is_noise(missing - unfinished, periods))
        perf_base_lose(self, sees_kernel ? "timer was late" : LOST_IN_KERNEL, missing);
}

void perf_base_account(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    uint64_t period = self->events.attributes.sample_period;
    uint64_t periods = period ? perf_events_cpu_time(&self->events) / period : 0;
    self->drain(self);
    uint64_t paused = self->handover ? pauser_count(self->pauser) : 0;
    count_unsampled_time(self, periods - MIN(periods, self->periods_before),
                         self->accounted + paused - self->paused_before);
    self->periods_before = periods;
    self->paused_before = paused;
    self->accounted = self->ended_count = 0;
}

void perf_base_stop(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    perf_events_enable(&self->events, false);
    self->drain(self);
    if (self->pauser)
        pauser_stop(self->pauser);
    perf_base_account(engine);
    if (self->handover && pauser_count(self->pauser))
        engine->name = self->name_with_pauses;
    engine->could_not_pause |= self->handover && handover_has_failed(self->handover);
}

void perf_base_free(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    if (self->handover)
        handover_free(self->handover);
    else if (self->pauser)
        pauser_free(self->pauser);
    perf_events_close(&self->events);
    g_hash_table_unref(self->threads);
    g_free(self);
}

struct perf_event_attr perf_base_attributes(const struct capture_plan *plan)
{
    struct perf_event_attr attributes = perf_software_event(PERF_COUNT_SW_CPU_CLOCK);
    attributes.sample_period = SECOND / plan->frequency;
    attributes.enable_on_exec = plan->command->pid != 0;
    attributes.watermark = true;
    attributes.mmap = attributes.mmap2 = attributes.task = true;
    attributes.comm = attributes.comm_exec = true;
    return attributes;
}

void perf_base_init(struct perf_base *self, const struct capture_plan *plan,
                    const struct perf_events *events, void (*drain)(struct perf_base *self))
{
    static const struct engine_ops ops = {perf_base_start,  perf_base_add,     perf_base_run,
                                          perf_base_let_go, perf_base_account, perf_base_stop,
                                          perf_base_free};
    *self = (struct perf_base){
        .engine = {&ops, events->poller},
        .drain = drain,
        .plan = *plan,
        .events = *events,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
}

void perf_base_assist(struct perf_base *self, uint64_t copy_size)
{
    self->engine.could_not_pause = !tracee_is_possible();
    if (!self->pauser && !self->engine.could_not_pause) {
        self->handover = handover_new(&self->plan, copy_size);
        self->pauser = handover_pauser(self->handover);
    }
}
