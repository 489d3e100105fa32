/* The perf engine: the kernel copies the top of the stack at each sample, and no thread stops. */
#include <sys/sysmacros.h>

#include "capture/perf.h"

#include "base/clock.h"
#include "capture/registers.h"
#include "capture/tracee.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)
#define LONGEST_THROTTLE (10 * MILLISECOND) /* it lasts until the next timer tick */

struct thread {
    pid_t pid;
    pid_t opener; /* whose events count for it; 0 until its first sample */
    bool is_in_exec;
    uint64_t throttled_at;
};

struct sample_record {
    struct perf_event_header header;
    struct perf_identity identity;
    uint64_t abi;
    /* Unless the abi is none: */
    uint64_t registers[REGISTER_COUNT];
    uint64_t room;
    uint8_t stack[]; /* followed by how much of it was filled */
};

struct mmap_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
};

static struct thread *find_thread(struct perf_engine *self, struct process id, pid_t parent)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(id.tid));
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->pid = id.pid;
        g_hash_table_insert(self->threads, GINT_TO_POINTER(id.tid), thread);
        self->thread_count++;
        self->plan.sink->thread_started(self->plan.sink, id, parent);
        if (self->pauser && !self->handover)
            pauser_follow(self->pauser, id, true);
    }
    return thread;
}

/* A thread that starts while we attach can inherit one event and be given another. */
static bool is_duplicate(struct perf_engine *self, struct thread *thread, uint64_t event)
{
    pid_t opener =
        GPOINTER_TO_INT(g_hash_table_lookup(self->events.openers, GSIZE_TO_POINTER(event)));
    if (!thread->opener)
        thread->opener = opener;
    return thread->opener != opener;
}

bool perf_engine_admit(struct perf_engine *self, struct snapshot *snapshot, uint64_t event,
                       bool in_kernel)
{
    struct process id = {snapshot->pid, snapshot->tid};
    struct thread *thread = id.tid > 0 ? find_thread(self, id, 0) : NULL;
    if (!thread || (event && is_duplicate(self, thread, event)) ||
        (self->handover && handover_covers(self->handover, id.tid, snapshot->time)))
        return false;
    /* During an exec, the registers are still those of the program that has gone. */
    thread->is_in_exec &= in_kernel && snapshot->stack->size == 0;
    if (thread->is_in_exec || snapshot->registers.value[REGISTER_SP] == 0)
        snapshot->registers.known = 0;
    return true;
}

static void handle_sample(struct perf_engine *self, const struct sample_record *record,
                          unsigned cpu)
{
    struct process id = {(pid_t)record->identity.pid, (pid_t)record->identity.tid};
    struct tick tick = {record->identity.time, id.pid, id.tid, .cpu = cpu,
                        .in_kernel = (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
                                     PERF_RECORD_MISC_KERNEL};
    struct stack_window copy = {0};
    struct snapshot snapshot = {tick.time, id.pid, id.tid, .stack = &copy};
    if (record->abi != PERF_SAMPLE_REGS_ABI_NONE) {
        snapshot.registers = registers_from_perf(record->registers);
        snapshot.registers.is_32_bit = record->abi == PERF_SAMPLE_REGS_ABI_32;
        copy = (struct stack_window){snapshot.registers.value[REGISTER_SP], .bytes = record->stack};
        if (record->room)
            memcpy(&copy.size, record->stack + record->room, sizeof copy.size);
    }
    if (!perf_engine_admit(self, &snapshot, record->identity.id, tick.in_kernel))
        return;

    struct sink *sink = self->plan.sink;
    struct verdict verdict = sink->unwind(sink, &snapshot);
    tick.stack = sink->keep_stack(sink, NULL);
    sink->count(sink, &tick);
    self->accounted++;
    if (self->handover && copy.size > 0)
        handover_consider(self->handover, id, &verdict);
}

static void handle_mapping(struct perf_engine *self, const struct mmap_record *record,
                           uint64_t time)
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

static void end_thread(struct perf_engine *self, struct process id)
{
    if (self->handover)
        handover_forget(self->handover, id.tid);
    self->plan.sink->thread_ended(self->plan.sink, id);
}

/* A thread that calls exec takes the process's id, and no record says that its own has ended. */
static void end_other_threads(struct perf_engine *self, struct process survivor)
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

static void handle_comm(struct perf_engine *self, const struct comm_record *record)
{
    struct process id = {(pid_t)record->pid, (pid_t)record->tid};
    struct thread *thread = find_thread(self, id, 0);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        *thread = (struct thread){id.pid, .is_in_exec = true};
        end_other_threads(self, id);
        self->plan.sink->executed(self->plan.sink, id);
    }
    self->plan.sink->thread_named(self->plan.sink, id, record->name);
}

static void handle_task(struct perf_engine *self, const struct task_record *record)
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

static void lose(struct perf_engine *self, const char *reason, uint64_t samples)
{
    self->accounted += samples;
    if (samples)
        self->plan.sink->lost(self->plan.sink, reason, samples);
}

static void handle_throttle(struct perf_engine *self, bool begins,
                            const struct perf_identity *identity)
{
    struct thread *thread = g_hash_table_lookup(self->threads, GINT_TO_POINTER(identity->tid));
    if (thread && begins)
        thread->throttled_at = identity->time;
    else if (thread)
        lose(self, "throttled by the kernel",
             MIN(identity->time - thread->throttled_at, LONGEST_THROTTLE) /
                 self->events.attributes.sample_period);
}

void perf_engine_handle(void *context, const struct perf_event_header *record,
                        const struct perf_identity *identity, unsigned cpu)
{
    struct perf_engine *self = context;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        handle_sample(self, (const struct sample_record *)record, cpu);
        break;
    case PERF_RECORD_MMAP2:
        handle_mapping(self, (const struct mmap_record *)record, identity->time);
        break;
    case PERF_RECORD_COMM:
        handle_comm(self, (const struct comm_record *)record);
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
        lose(self, "ring was full", ((const struct lost_record *)record)->count);
        self->plan.sink->missed_mappings(self->plan.sink, 0);
        break;
    default:
        break;
    }
}

/* Takes the threads on which events have just been opened. */
static void begin(struct perf_engine *self, pid_t pid)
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

static void drain(struct perf_engine *self)
{
    perf_events_drain(&self->events, perf_engine_handle, self);
}

static void start(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    begin(self, self->plan.target.pid);
}

static bool add(struct engine *engine, struct process process, GError **error)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    self->drain(self); /* it may have inherited our events */
    if (g_hash_table_contains(self->threads, GINT_TO_POINTER(process.tid)))
        return true;
    bool is_added = perf_events_add(&self->events, process.pid, error);
    begin(self, process.pid);
    return is_added;
}

static uint64_t run(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    self->drain(self);
    uint64_t next = self->pauser ? pauser_run(self->pauser) : NEVER;
    return MIN(next, clock_now() + DRAIN_INTERVAL);
}

static void let_go(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    if (self->pauser)
        pauser_let_go(self->pauser);
}

uint64_t perf_engine_unexplained(const struct perf_engine *self, uint64_t explained)
{
    enum {
        NOISE_PERCENT = 3
    }; /* interrupts, and timers that fire late */
    uint64_t periods = perf_events_cpu_time(&self->events) / self->events.attributes.sample_period;
    uint64_t noise = periods * NOISE_PERCENT / 100 + self->thread_count * self->events.cpu_count;
    return periods > explained + noise ? periods - explained : 0;
}

/* An ordinary user's events skip the ticks that fall in the kernel, but still add up the time. */
static void count_kernel_time(struct perf_engine *self)
{
    uint64_t explained = self->accounted + (self->handover ? pauser_count(self->pauser) : 0);
    if (self->events.attributes.exclude_kernel)
        lose(self, LOST_IN_KERNEL, perf_engine_unexplained(self, explained));
}

static void stop(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    perf_events_enable(&self->events, false);
    self->drain(self);
    if (self->pauser)
        pauser_stop(self->pauser);
    count_kernel_time(self);
    if (self->handover && pauser_count(self->pauser))
        engine->name = self->name_with_pauses;
}

static void free_engine(struct engine *engine)
{
    struct perf_engine *self = (struct perf_engine *)engine;
    if (self->handover)
        handover_free(self->handover);
    else if (self->pauser)
        pauser_free(self->pauser);
    perf_events_close(&self->events);
    g_hash_table_unref(self->threads);
    g_free(self);
}

const struct engine_ops perf_engine_ops = {start, add, run, let_go, stop, free_engine};

void perf_engine_init(struct perf_engine *self, const struct capture_plan *plan,
                      const struct perf_events *events)
{
    *self = (struct perf_engine){
        .engine = {&perf_engine_ops, events->poller, "perf"},
        .name_with_pauses = "perf+pause",
        .drain = drain,
        .plan = *plan,
        .events = *events,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
}

void perf_engine_assist(struct perf_engine *self, uint64_t copy_size)
{
    if (!self->pauser && tracee_is_possible()) {
        self->handover = handover_new(&self->plan, copy_size);
        self->pauser = handover_pauser(self->handover);
    }
}

struct engine *perf_engine_open(const struct capture_plan *plan, GError **error)
{
    struct perf_events events;
    if (!perf_events_open(&events, plan, error))
        return NULL;
    struct perf_engine *self = g_new(struct perf_engine, 1);
    perf_engine_init(self, plan, &events);
    if (plan->wall)
        self->pauser = pauser_new(plan, PAUSER_BLOCKED, (struct pauser_client){0});
    if (events.attributes.exclude_kernel)
        self->engine.shortcoming = "time in the kernel is counted but not sampled; `sudo sysctl "
                                   "kernel.perf_event_paranoid=1` allows that";
    return &self->engine;
}

struct engine *perf_engine_open_assisted(const struct capture_plan *plan, GError **error)
{
    struct perf_engine *self = (struct perf_engine *)perf_engine_open(plan, error);
    if (self)
        perf_engine_assist(self, self->events.attributes.sample_stack_user);
    return self ? &self->engine : NULL;
}
