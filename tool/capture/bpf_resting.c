/*
 * A thread's stack cannot change while it is off its CPU. So the copy that is taken as it leaves
 * counts for every tick until it is back, at no further cost to it.
 *
 * Some rests have no such copy: the thread was asleep before we came, or it switches too often for
 * each switch to be copied. Or a copy is not enough, as for an interpreter. If the thread is still
 * resting when we notice, we look at it: the kernel gives the registers with which it left, and its
 * stack is read where it lies. The thread could wake meanwhile, so a look counts only once the
 * scheduler's records have shown that it did not.
 */
#include "capture/bpf_resting.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/bpf_names.h"
#include "capture/bpf_ring.h"
#include "capture/recent_stacks.h"
#include "process/live_stack.h"

struct rest {
    struct process thread;
    uint64_t counted_until;
    struct stack *stack; /* or NULL */
    bool is_final;       /* a look would add nothing */
    bool is_preempted;   /* so its recent stacks stand for it */
    bool is_presumed;    /* the thread may in fact be running */
    struct stack *seen_stack;
    uint64_t seen_at; /* when the look that gave it ended */
};

struct resting {
    struct sink *sink;
    uint64_t period;
    int describer;
    struct module *kernel;
    struct handover *handover;
    GHashTable *rests;      /* by tid */
    GHashTable *last_ticks; /* a tid to its recent stacks since it last blocked */
    struct live_stack live;
};

static void free_rest(void *value)
{
    struct rest *rest = value;
    stack_replace(&rest->stack, NULL);
    stack_replace(&rest->seen_stack, NULL);
    g_free(rest);
}

static void free_recent(void *recent)
{
    recent_stacks_clear(recent);
    g_free(recent);
}

struct resting *resting_new(const struct capture_plan *plan, int describer, struct module *kernel,
                            struct handover *handover)
{
    struct resting *self = g_new(struct resting, 1);
    self->sink = plan->sink;
    self->period = SECOND / plan->frequency;
    self->describer = describer;
    self->kernel = kernel;
    self->handover = handover;
    self->rests = g_hash_table_new_full(NULL, NULL, NULL, free_rest);
    self->last_ticks = g_hash_table_new_full(NULL, NULL, NULL, free_recent);
    return self;
}

void resting_free(struct resting *self)
{
    g_hash_table_unref(self->rests);
    g_hash_table_unref(self->last_ticks);
    g_free(self);
}

static int link_describer(int describer, union bpf_iter_link_info whom)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &whom, .iter_info_len = sizeof whom);
    return bpf_link_create(describer, 0, BPF_TRACE_ITER, &options);
}

/* Before Linux 6.1 a tid is ignored, and every task visited; but a pid is refused. */
bool resting_is_possible(int describer)
{
    int link = link_describer(describer, (union bpf_iter_link_info){.task.pid = getpid()});
    return link >= 0 && close(link) == 0;
}

/* False if the thread is on a CPU, or gone. */
static bool describe(const struct resting *self, pid_t tid, struct sample_record *sample)
{
    int link = link_describer(self->describer, (union bpf_iter_link_info){.task.tid = tid});
    int output = link >= 0 ? bpf_iter_create(link) : -1;
    bool is_described = output >= 0 && read(output, sample, sizeof *sample) == sizeof *sample;
    close(output);
    close(link);
    return is_described;
}

static void look(struct resting *self, struct rest *rest)
{
    struct sample_record sample;
    if (!describe(self, rest->thread.tid, &sample))
        return;
    struct snapshot snapshot = {clock_now(), rest->thread.pid, rest->thread.tid,
                                copy_registers(&sample.copy),
                                live_stack_open(&self->live, rest->thread)};
    self->sink->unwind(self->sink, &snapshot);
    rest->seen_at = clock_now();
    uint64_t addresses[MAX_KERNEL_FRAMES];
    struct kernel_stack kernel = kernel_stack_of(self->kernel, &sample, addresses);
    rest->seen_stack = self->sink->keep_stack(self->sink, &kernel);
}

/* The thread is known to have rested until `time`. */
static void believe_look(struct rest *rest, uint64_t time)
{
    if (rest->seen_stack && rest->seen_at < time) {
        stack_replace(&rest->stack, g_steal_pointer(&rest->seen_stack));
        rest->is_final = true;
    }
}

static uint64_t next_tick(const struct resting *self, const struct rest *rest)
{
    return rest->counted_until - rest->counted_until % self->period + self->period;
}

static struct recent_stacks *find_recent(const struct resting *self, pid_t tid)
{
    return g_hash_table_lookup(self->last_ticks, GINT_TO_POINTER(tid));
}

static void count_ticks(struct resting *self, struct rest *rest, uint64_t until)
{
    struct sample sample = {SAMPLE_WAITING, .thread = rest->thread, rest->stack, .cpu = UNKNOWN_CPU,
                            .in_kernel = true};
    struct recent_stacks *recent = rest->is_preempted ? find_recent(self, rest->thread.tid) : NULL;
    for (uint64_t time = next_tick(self, rest); time <= until; time += self->period) {
        if (self->handover && handover_covers(self->handover, rest->thread.tid, time))
            continue;
        sample.time = time;
        if (recent) {
            g_autoptr(Stack) stack = stack_new_preempted(recent_stacks_next(recent));
            self->sink->count(self->sink, &(struct sample){SAMPLE_WAITING, time, rest->thread,
                                                           stack, 1, UNKNOWN_CPU, true});
        } else {
            sample.weight++;
        }
    }
    if (rest->stack && sample.weight > 0)
        self->sink->count(self->sink, &sample);
    else if (!rest->is_presumed)
        sink_count_unknown(self->sink, rest->thread, sample.time, sample.weight,
                           OUTCOME_TOO_MANY_SWITCHES);
    rest->counted_until = MAX(rest->counted_until, until);
}

static struct rest *find_rest(const struct resting *self, pid_t tid)
{
    return g_hash_table_lookup(self->rests, GINT_TO_POINTER(tid));
}

static void add_rest(struct resting *self, struct rest rest)
{
    g_hash_table_insert(self->rests, GINT_TO_POINTER(rest.thread.tid),
                        g_memdup2(&rest, sizeof rest));
}

/* It is told of a switch by its copy, if it has one, and then by the scheduler's record. */
void resting_begin(struct resting *self, struct process thread, uint64_t time)
{
    const struct rest *rest = find_rest(self, thread.tid);
    if (!rest || rest->is_presumed)
        add_rest(self, (struct rest){thread, time});
}

void resting_presume(struct resting *self, struct process thread, uint64_t time)
{
    add_rest(self, (struct rest){thread, time, .is_presumed = true});
}

void resting_set_stack(struct resting *self, pid_t tid, struct stack *stack, bool is_final)
{
    struct rest *rest = find_rest(self, tid);
    stack_replace(&rest->stack, stack_ref(stack));
    rest->is_final = is_final;
}

void resting_set_cause(struct resting *self, pid_t tid, bool was_preempted)
{
    struct rest *rest = find_rest(self, tid);
    if (was_preempted && find_recent(self, tid)) {
        rest->is_preempted = rest->is_final = true;
    } else {
        g_hash_table_remove(self->last_ticks, GINT_TO_POINTER(tid));
    }
}

void resting_end(struct resting *self, pid_t tid, uint64_t time)
{
    struct rest *rest = find_rest(self, tid);
    if (!rest)
        return;
    believe_look(rest, time);
    count_ticks(self, rest, time);
    g_hash_table_remove(self->rests, GINT_TO_POINTER(tid));
}

void resting_note_running(struct resting *self, pid_t tid, struct stack *stack)
{
    g_hash_table_remove(self->rests, GINT_TO_POINTER(tid));
    if (!stack || stack->outcome != OUTCOME_OK) {
        g_hash_table_remove(self->last_ticks, GINT_TO_POINTER(tid));
        return;
    }
    if (!find_recent(self, tid))
        g_hash_table_insert(self->last_ticks, GINT_TO_POINTER(tid),
                            g_new0(struct recent_stacks, 1));
    recent_stacks_add(find_recent(self, tid), stack);
}

/* What has not been counted yet is lost, since the rest may have ended at any point. */
void resting_doubt_all(struct resting *self, uint64_t time)
{
    GHashTableIter rests;
    g_hash_table_iter_init(&rests, self->rests);
    for (void *value; g_hash_table_iter_next(&rests, NULL, &value);) {
        struct rest *rest = value;
        stack_replace(&rest->stack, NULL);
        stack_replace(&rest->seen_stack, NULL);
        rest->is_preempted = false;
        count_ticks(self, rest, time);
        *rest = (struct rest){rest->thread, rest->counted_until, .is_presumed = true};
    }
}

void resting_finish(struct resting *self, uint64_t time)
{
    GHashTableIter rests;
    g_hash_table_iter_init(&rests, self->rests);
    for (void *rest; g_hash_table_iter_next(&rests, NULL, &rest); g_hash_table_iter_remove(&rests))
        count_ticks(self, rest, time);
}

void resting_catch_up(struct resting *self, uint64_t time)
{
    GHashTableIter rests;
    g_hash_table_iter_init(&rests, self->rests);
    for (void *value; g_hash_table_iter_next(&rests, NULL, &value);) {
        struct rest *rest = value;
        believe_look(rest, time);
        if (rest->is_final)
            count_ticks(self, rest, time);
        else if (self->handover && handover_covers(self->handover, rest->thread.tid, time) &&
                 handover_covers(self->handover, rest->thread.tid, rest->counted_until))
            rest->counted_until = MAX(rest->counted_until, time);
        else if (!rest->seen_stack && next_tick(self, rest) <= time)
            look(self, rest);
    }
}
