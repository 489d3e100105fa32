/*
 * A thread's stack cannot change while it is off its CPU. So the copy that is taken as it leaves
 * counts for every tick until it is back, at no further cost to it.
 *
 * Some waits have no such copy: the thread was asleep before we came, or it switches too often for
 * each switch to be copied. Or a copy is not enough, as for an interpreter. If the thread is still
 * off its CPU when we notice, we look at it: the kernel gives the registers with which it left, and
 * its stack is read where it lies. The thread could wake meanwhile, so a look counts only once the
 * scheduler's records have shown that it did not.
 */
#include "capture/bpf/offcpu.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/bpf/kernel_symbols.h"
#include "capture/bpf/ring.h"
#include "capture/recent_stacks.h"
#include "capture/thread_watch.h"
#include "capture/wait_cause.h"
#include "process/live_stack.h"

#define SWITCH_TIME (50 * MICROSECOND)

struct last_ticks {
    struct recent_stacks stacks;
    uint64_t resumed_at; /* after it was last preempted */
};

struct offcpu_interval {
    struct process thread;
    uint64_t counted_until;
    struct stack *stack; /* or NULL */
    bool is_final;       /* a look would add nothing */
    bool is_preempted;   /* so its recent stacks stand for it */
    bool is_presumed;    /* the thread may in fact be running */
    struct stack *seen_stack;
    uint64_t seen_at;               /* when the look that gave it ended */
    enum wait_kind wait, seen_wait; /* WAIT_OTHER leaves it to the kernel's frames */
};

struct offcpu {
    struct sink *sink;
    uint64_t period;
    int describer;
    struct module *kernel;
    struct ptrace_fallback *fallback;
    GHashTable *intervals; /* by tid */
    GHashTable *unsettled; /* the tids of those that may yet need a look */
    uint64_t caught_up_at, counted_at;
    GHashTable *last_ticks; /* a tid to its recent stacks since it last blocked */
    struct live_stack live;
};

static void free_interval(void *value)
{
    struct offcpu_interval *interval = value;
    stack_replace(&interval->stack, NULL);
    stack_replace(&interval->seen_stack, NULL);
    g_free(interval);
}

static void free_recent(void *value)
{
    struct last_ticks *recent = value;
    recent_stacks_clear(&recent->stacks);
    g_free(recent);
}

struct offcpu *offcpu_new(const struct capture_plan *plan, int describer, struct module *kernel,
                          struct ptrace_fallback *fallback)
{
    struct offcpu *self = g_new(struct offcpu, 1);
    self->sink = plan->sink;
    self->period = SECOND / plan->frequency;
    self->describer = describer;
    self->kernel = kernel;
    self->fallback = fallback;
    self->intervals = g_hash_table_new_full(NULL, NULL, NULL, free_interval);
    self->unsettled = g_hash_table_new(NULL, NULL);
    self->caught_up_at = self->counted_at = 0;
    self->last_ticks = g_hash_table_new_full(NULL, NULL, NULL, free_recent);
    return self;
}

void offcpu_free(struct offcpu *self)
{
    g_hash_table_unref(self->intervals);
    g_hash_table_unref(self->unsettled);
    g_hash_table_unref(self->last_ticks);
    g_free(self);
}

static int link_describer(int describer, union bpf_iter_link_info whom)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &whom, .iter_info_len = sizeof whom);
    return bpf_link_create(describer, 0, BPF_TRACE_ITER, &options);
}

/* Before Linux 6.1 a tid is ignored, and every task visited; but a pid is refused. */
bool offcpu_is_possible(int describer)
{
    int link = link_describer(describer, (union bpf_iter_link_info){.task.pid = getpid()});
    return link >= 0 && close(link) == 0;
}

/* False if the thread is on a CPU, or gone. */
static bool describe(const struct offcpu *self, pid_t tid, struct sample_record *sample)
{
    int link = link_describer(self->describer, (union bpf_iter_link_info){.task.tid = tid});
    int output = link >= 0 ? bpf_iter_create(link) : -1;
    bool is_described = output >= 0 && read(output, sample, sizeof *sample) == sizeof *sample;
    close(output);
    close(link);
    return is_described;
}

/* One that has been woken still has the kernel's frames of its wait. */
static enum wait_kind find_cause(struct process thread)
{
    struct thread_watch watch;
    struct system_call call;
    thread_watch_init(&watch, thread);
    bool is_blocked = thread_watch_state(&watch, &call) == THREAD_BLOCKED;
    thread_watch_close(&watch);
    return is_blocked ? wait_cause(thread, &call) : WAIT_OTHER;
}

static void look(struct offcpu *self, struct offcpu_interval *interval)
{
    struct sample_record sample;
    if (!describe(self, interval->thread.tid, &sample))
        return;
    struct snapshot snapshot = {clock_now(), interval->thread.pid, interval->thread.tid,
                                copy_registers(&sample.copy),
                                live_stack_open(&self->live, interval->thread)};
    uint64_t addresses[MAX_KERNEL_FRAMES];
    struct kernel_stack kernel = kernel_stack_of(self->kernel, &sample, addresses);
    interval->seen_stack = self->sink->unwind(self->sink, &snapshot, &kernel).stack;
    interval->seen_wait = interval->wait ?: find_cause(interval->thread);
    interval->seen_at = clock_now();
}

/* The thread is known to have been off its CPU until `time`. */
static void believe_look(struct offcpu_interval *interval, uint64_t time)
{
    if (interval->seen_stack && interval->seen_at < time) {
        stack_replace(&interval->stack, g_steal_pointer(&interval->seen_stack));
        interval->wait = interval->seen_wait;
        interval->is_final = true;
    }
}

static uint64_t next_tick(const struct offcpu *self, const struct offcpu_interval *interval)
{
    return interval->counted_until - interval->counted_until % self->period + self->period;
}

static struct last_ticks *find_recent(const struct offcpu *self, pid_t tid)
{
    return g_hash_table_lookup(self->last_ticks, GINT_TO_POINTER(tid));
}

/* For the ticks up to `time`. */
static void count_preempted(struct offcpu *self, struct last_ticks *recent, struct process thread,
                            uint64_t time, uint64_t left)
{
    for (uint64_t share = recent_stacks_share(&recent->stacks, left); left > 0;) {
        uint64_t periods = MIN(share, left);
        left -= periods;
        g_autoptr(Stack) stack = stack_new_preempted(recent_stacks_next(&recent->stacks));
        self->sink->count(self->sink, &(struct sample){SAMPLE_HELD, time - left * self->period,
                                                       thread, stack, periods, UNKNOWN_CPU, true,
                                                       .is_waiting = true, WAIT_CPU});
    }
}

static bool is_paused(const struct offcpu *self, const struct offcpu_interval *interval,
                      uint64_t time)
{
    return self->fallback && ptrace_fallback_covers(self->fallback, interval->thread.tid, time);
}

static void count_ticks(struct offcpu *self, struct offcpu_interval *interval, uint64_t until)
{
    uint64_t first = next_tick(self, interval), last = until - until % self->period;
    interval->counted_until = MAX(interval->counted_until, until);
    if (first > last || (is_paused(self, interval, first) && is_paused(self, interval, last)))
        return;
    while (is_paused(self, interval, first))
        first += self->period;
    while (is_paused(self, interval, last))
        last -= self->period;
    uint64_t periods = (last - first) / self->period + 1;
    struct last_ticks *recent =
        interval->is_preempted ? find_recent(self, interval->thread.tid) : NULL;
    if (recent)
        count_preempted(self, recent, interval->thread, last, periods);
    else if (interval->stack)
        self->sink->count(self->sink, &(struct sample){SAMPLE_HELD, last, interval->thread,
                                                       interval->stack, periods, UNKNOWN_CPU, true,
                                                       .is_waiting = true, interval->wait});
    else if (!interval->is_presumed)
        sink_count_unknown(self->sink, interval->thread, last, periods, OUTCOME_TOO_MANY_SWITCHES);
}

static struct offcpu_interval *find_interval(const struct offcpu *self, pid_t tid)
{
    return g_hash_table_lookup(self->intervals, GINT_TO_POINTER(tid));
}

static void add_interval(struct offcpu *self, struct offcpu_interval interval)
{
    g_hash_table_insert(self->intervals, GINT_TO_POINTER(interval.thread.tid),
                        g_memdup2(&interval, sizeof interval));
    g_hash_table_add(self->unsettled, GINT_TO_POINTER(interval.thread.tid));
}

/* It is told of a switch by its copy, if it has one, and then by the scheduler's record. */
void offcpu_begin(struct offcpu *self, struct process thread, uint64_t time)
{
    struct offcpu_interval *interval = find_interval(self, thread.tid);
    if (interval && interval->is_presumed && interval->is_final)
        count_ticks(self, interval, self->caught_up_at);
    if (!interval || interval->is_presumed)
        add_interval(self, (struct offcpu_interval){thread, time});
}

void offcpu_presume(struct offcpu *self, struct process thread, uint64_t time)
{
    add_interval(self, (struct offcpu_interval){thread, time, .is_presumed = true});
}

void offcpu_set_stack(struct offcpu *self, pid_t tid, struct stack *stack, bool is_final)
{
    struct offcpu_interval *interval = find_interval(self, tid);
    stack_replace(&interval->stack, stack_ref(stack));
    interval->is_final = is_final;
}

void offcpu_set_polled(struct offcpu *self, pid_t tid, enum polled polled)
{
    find_interval(self, tid)->wait = polled == POLLED_NOTHING  ? WAIT_SLEEP
                                     : polled == POLLED_SOCKET ? WAIT_NETWORK
                                     : polled == POLLED_PIPE   ? WAIT_PIPE
                                                               : WAIT_OTHER;
}

void offcpu_set_cause(struct offcpu *self, pid_t tid, bool was_preempted)
{
    struct offcpu_interval *interval = find_interval(self, tid);
    interval->wait = was_preempted ? WAIT_CPU : interval->wait;
    if (was_preempted && find_recent(self, tid)) {
        interval->is_preempted = interval->is_final = true;
    } else {
        g_hash_table_remove(self->last_ticks, GINT_TO_POINTER(tid));
    }
}

void offcpu_end(struct offcpu *self, pid_t tid, uint64_t time)
{
    struct offcpu_interval *interval = find_interval(self, tid);
    if (!interval)
        return;
    believe_look(interval, time);
    count_ticks(self, interval, time);
    struct last_ticks *recent = interval->is_preempted ? find_recent(self, tid) : NULL;
    if (recent)
        recent->resumed_at = time;
    g_hash_table_remove(self->intervals, GINT_TO_POINTER(tid));
}

bool offcpu_take_tick(struct offcpu *self, struct process thread, uint64_t time)
{
    struct last_ticks *recent = find_recent(self, thread.tid);
    if (!recent || time - recent->resumed_at > SWITCH_TIME)
        return false;
    count_preempted(self, recent, thread, time, 1);
    return true;
}

void offcpu_note_running(struct offcpu *self, pid_t tid, struct stack *stack)
{
    struct offcpu_interval *interval = find_interval(self, tid);
    if (interval && interval->is_final)
        count_ticks(self, interval, self->caught_up_at);
    g_hash_table_remove(self->intervals, GINT_TO_POINTER(tid));
    if (!stack || stack->outcome != OUTCOME_OK) {
        g_hash_table_remove(self->last_ticks, GINT_TO_POINTER(tid));
        return;
    }
    if (!find_recent(self, tid))
        g_hash_table_insert(self->last_ticks, GINT_TO_POINTER(tid), g_new0(struct last_ticks, 1));
    recent_stacks_add(&find_recent(self, tid)->stacks, stack, 0);
}

/* What is not known yet is lost, since the wait may have ended at any point. */
void offcpu_doubt_all(struct offcpu *self, uint64_t time)
{
    offcpu_account(self);
    GHashTableIter intervals;
    g_hash_table_iter_init(&intervals, self->intervals);
    for (void *value; g_hash_table_iter_next(&intervals, NULL, &value);) {
        struct offcpu_interval *interval = value;
        stack_replace(&interval->stack, NULL);
        stack_replace(&interval->seen_stack, NULL);
        interval->is_preempted = false;
        count_ticks(self, interval, time);
        *interval = (struct offcpu_interval){interval->thread, interval->counted_until,
                                             .is_presumed = true};
        g_hash_table_add(self->unsettled, GINT_TO_POINTER(interval->thread.tid));
    }
}

void offcpu_finish(struct offcpu *self, uint64_t time)
{
    GHashTableIter intervals;
    g_hash_table_iter_init(&intervals, self->intervals);
    for (void *interval; g_hash_table_iter_next(&intervals, NULL, &interval);
         g_hash_table_iter_remove(&intervals))
        count_ticks(self, interval, time);
}

void offcpu_account(struct offcpu *self)
{
    uint64_t time = self->counted_at = self->caught_up_at;
    GHashTableIter intervals;
    g_hash_table_iter_init(&intervals, self->intervals);
    for (void *tid, *value; g_hash_table_iter_next(&intervals, &tid, &value);) {
        struct offcpu_interval *interval = value;
        if (interval->is_final ||
            (is_paused(self, interval, time) && is_paused(self, interval, interval->counted_until)))
            count_ticks(self, interval, time);
        else
            g_hash_table_add(self->unsettled, tid);
    }
}

/* True if it needs no more attention until it ends, or is next counted. */
static gboolean settle(void *tid, void *unused G_GNUC_UNUSED, void *context)
{
    struct offcpu *self = context;
    struct offcpu_interval *interval = find_interval(self, GPOINTER_TO_INT(tid));
    uint64_t time = self->caught_up_at;
    if (!interval)
        return true;
    believe_look(interval, time);
    if (interval->is_final) {
        if (interval->is_presumed) /* so that whoever asks only once need not wait */
            count_ticks(self, interval, time);
        return true;
    }
    if (is_paused(self, interval, time) && is_paused(self, interval, interval->counted_until))
        return true;
    if (!interval->seen_stack && next_tick(self, interval) <= time)
        look(self, interval);
    return false;
}

void offcpu_catch_up(struct offcpu *self, uint64_t time)
{
    self->caught_up_at = time;
    g_hash_table_foreach_remove(self->unsettled, settle, self);
    if (time - self->counted_at >= LONGEST_HOLD)
        offcpu_account(self);
}
