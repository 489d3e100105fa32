#include "capture/perf/base.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/error.h"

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
#define EXIT_TIME (4 * MILLISECOND) /* at most, that a thread runs after its events have gone */

struct thread {
    pid_t pid;
    pid_t opener; /* whose events count for it; 0 until its first sample */
    bool is_in_exec;
    uint64_t throttled_at;
};

static void count_threads(struct perf_base *self, pid_t pid, int change)
{
    int count =
        GPOINTER_TO_INT(g_hash_table_lookup(self->processes, GINT_TO_POINTER(pid))) + change;
    if (count > 0)
        g_hash_table_insert(self->processes, GINT_TO_POINTER(pid), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(self->processes, GINT_TO_POINTER(pid));
}

/* A cgroup's events also tell of processes that were neither asked for nor started by one. */
static bool is_stranger(const struct perf_base *self, pid_t pid)
{
    return self->events.cgroup && !g_hash_table_contains(self->processes, GINT_TO_POINTER(pid));
}

/* A cgroup's timers miss no short thread, and a process that leaves is no longer our business. */
static void follow_clock(struct perf_base *self, pid_t pid, bool is_new)
{
    if (!self->events.cgroup)
        cpu_account_follow(self->account, pid, is_new);
}

/* `parent` is 0 unless the thread is new. */
static struct thread *find_thread(struct perf_base *self, struct process id, pid_t parent)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(id.tid));
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->pid = id.pid;
        g_hash_table_insert(self->threads, GINT_TO_POINTER(id.tid), thread);
        count_threads(self, id.pid, 1);
        self->plan.sink->thread_started(self->plan.sink, id, parent);
        if (self->pauser && !self->fallback)
            pauser_follow(self->pauser, id, true);
        if (self->kernel_time)
            kernel_time_follow(self->kernel_time, id, parent != 0);
        if (parent && id.tid == id.pid)
            follow_clock(self, id.pid, true);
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
    struct thread *thread =
        id.tid > 0 && !is_stranger(self, id.pid) ? find_thread(self, id, 0) : NULL;
    if (!thread || (event && is_duplicate(self, thread, event)) ||
        (self->fallback && ptrace_fallback_covers(self->fallback, id.tid, snapshot->time)))
        return false;
    self->accounted += event != 0;
    if (self->kernel_time)
        kernel_time_count(self->kernel_time, id.tid);
    if (self->fallback)
        pauser_note_copy(self->pauser, id.tid);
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
    self->unsampled_ends += self->events.cpu_count + EXIT_TIME * self->plan.frequency / SECOND;
    if (self->kernel_time)
        kernel_time_forget(self->kernel_time, id.tid);
    if (self->fallback)
        ptrace_fallback_forget(self->fallback, id.tid);
    count_threads(self, id.pid, -1);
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

void perf_base_heed(struct perf_base *self, const struct walk_result *result, uint64_t time)
{
    if (result->stack->outcome == OUTCOME_CODE_CHANGED)
        hurry(self, time);
    if (result->stack->outcome != OUTCOME_OK || result->has_fleeting_code)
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
        if (self->fallback && record->pid == record->parent_pid)
            ptrace_fallback_inherit(self->fallback, id, (pid_t)record->parent_tid);
        else if (self->fallback)
            ptrace_fallback_forked(self->fallback, id, (pid_t)record->parent_pid);
    } else if (g_hash_table_remove(self->threads, GINT_TO_POINTER(id.tid))) {
        end_thread(self, id);
    }
}

void perf_base_lose(struct perf_base *self, enum loss_type reason, uint64_t samples)
{
    if (samples == 0)
        return;
    self->accounted += samples;
    self->plan.sink->lost(self->plan.sink, reason, samples);
    if (self->kernel_time)
        kernel_time_doubt(self->kernel_time);
}

static void handle_throttle(struct perf_base *self, bool begins,
                            const struct perf_identity *identity)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(identity->tid));
    if (thread && begins)
        thread->throttled_at = identity->time;
    else if (thread)
        perf_base_lose(self, LOST_THROTTLED,
                       MIN(identity->time - thread->throttled_at, LONGEST_THROTTLE) /
                           self->events.attributes.sample_period);
}

void perf_base_handle(struct perf_base *self, const struct perf_event_header *record,
                      const struct perf_identity *identity)
{
    if (record->type != PERF_RECORD_LOST && is_stranger(self, (pid_t)identity->pid))
        return;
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
        perf_base_lose(self, LOST_RING_FULL, ((const struct lost_record *)record)->count);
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
    follow_clock(self, pid, pid == self->plan.command->pid);
    if (!self->plan.command->pid) {
        perf_events_enable(&self->events, true);
        self->plan.sink->missed_mappings(self->plan.sink, pid);
    }
}

void perf_base_start(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    begin(self, self->plan.target.pid);
    self->drained_at = clock_now();
    hurry(self, self->drained_at);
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

static uint64_t periods_counted(const struct perf_base *self)
{
    return self->accounted + (self->fallback ? pauser_count(self->pauser) : 0);
}

/*
 * Each thread's timer starts afresh on each CPU, so what a thread has used of its last period goes
 * unsampled: all, if it is short-lived. One that lives on may yet be sampled for it. Whatever is
 * missing beyond that has another cause.
 */
static void count_unsampled_time(struct perf_base *self)
{
    uint64_t unfinished = g_hash_table_size(self->threads) * MIN(self->events.cpu_count, 4);
    uint64_t missing = cpu_account_missing(self->account, periods_counted(self) + unfinished);
    uint64_t at_ends = MIN(missing, self->unsampled_ends);
    self->unsampled_ends -= at_ends;
    cpu_account_label(self->account, at_ends, OUTCOME_THREAD_ENDED);
    if (self->kernel_time)
        cpu_account_label(self->account, missing - at_ends, OUTCOME_KERNEL_TIME);
    else
        cpu_account_lose(self->account, missing - at_ends, LOST_TIMER_LATE);
}

/* Clocks are read before the rings, so that no time seems to lack a sample that is on its way. */
static void catch_up(struct perf_base *self, bool is_final)
{
    uint64_t now = clock_now();
    /* After so long a ring may have filled, which the kernel says only with its next record. */
    bool is_late = now - self->drained_at > WATCHFUL_TIME;
    self->drained_at = now;
    bool has_clocks = (is_final || !is_late) && cpu_account_read(self->account, is_final);
    if (self->kernel_time) {
        kernel_time_read(self->kernel_time);
        if (is_late)
            kernel_time_doubt(self->kernel_time);
    }
    self->drain(self);
    if (self->kernel_time)
        self->accounted += kernel_time_settle(self->kernel_time, is_final ? NULL : self->fallback);
    if (has_clocks)
        count_unsampled_time(self);
}

uint64_t perf_base_run(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    /* First, since a thread may be waiting for us, and a tick that is late finds it unfairly. */
    uint64_t next = self->pauser ? pauser_run(self->pauser) : NEVER, now = clock_now();
    if (next != NEVER && pauser_awaits_stops(self->pauser) &&
        now < self->drained_at + CALM_INTERVAL)
        return next;
    catch_up(self, false);
    now = clock_now();
    return MIN(next, now + choose_interval(self, now));
}

void perf_base_let_go(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    if (self->pauser)
        pauser_let_go(self->pauser);
}

void perf_base_account(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    catch_up(self, true);
    if (self->pauser)
        pauser_account(self->pauser);
    cpu_account_close_period(self->account, periods_counted(self));
}

void perf_base_stop(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    cpu_account_read(self->account, true);
    perf_events_enable(&self->events, false);
    self->drain(self);
    if (self->pauser)
        pauser_stop(self->pauser);
    count_unsampled_time(self);
    if (self->fallback && pauser_count(self->pauser))
        engine->name = self->name_with_pauses;
    engine->could_not_pause |= self->fallback && ptrace_fallback_has_failed(self->fallback);
}

void perf_base_free(struct engine *engine)
{
    struct perf_base *self = (struct perf_base *)engine;
    if (self->fallback)
        ptrace_fallback_free(self->fallback);
    else if (self->pauser)
        pauser_free(self->pauser);
    g_clear_pointer(&self->kernel_time, kernel_time_free);
    cpu_account_free(self->account);
    perf_events_close(&self->events);
    g_hash_table_unref(self->threads);
    g_hash_table_unref(self->processes);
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

/* Under --wall, the last wait of a thread that left the cgroup would seem never to end. */
bool perf_base_open_events(struct perf_events *events, const struct capture_plan *plan,
                           const struct perf_request *request, bool can_yield, GError **error)
{
    struct perf_request for_cgroup = *request;
    for_cgroup.cgroup = plan->cgroup;
    if (plan->cgroup && !plan->wall && perf_events_open(events, &for_cgroup, NULL))
        return true;
    if (plan->has_multitude && can_yield && supervisor_can_stop_threads())
        return FAIL(error, EMFILE,
                    "perf events would need a descriptor for each of very many threads on each "
                    "CPU; `--engine bpf` or `--engine perf` takes them");
    return perf_events_open(events, request, error);
}

void perf_base_init(struct perf_base *self, const struct capture_plan *plan,
                    const struct perf_events *events, void (*drain)(struct perf_base *self))
{
    static const struct engine_ops ops = {perf_base_start,  perf_base_add,     perf_base_run,
                                          perf_base_let_go, perf_base_account, perf_base_stop,
                                          perf_base_free};
    *self = (struct perf_base){
        .engine = {&ops, events->backlog ? -1 : events->poller},
        .drain = drain,
        .plan = *plan,
        .events = *events,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .processes = g_hash_table_new(NULL, NULL),
        .account = cpu_account_new(plan),
        .kernel_time = events->attributes.exclude_kernel ? kernel_time_new(plan) : NULL,
    };
}

void perf_base_assist(struct perf_base *self, uint64_t copy_size)
{
    self->engine.could_not_pause = !supervisor_can_stop_threads();
    if (!self->pauser && !self->engine.could_not_pause) {
        self->fallback = ptrace_fallback_new(&self->plan, copy_size, self->kernel_time != NULL);
        self->pauser = ptrace_fallback_pauser(self->fallback);
    }
}
