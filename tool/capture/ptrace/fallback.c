#include "capture/ptrace/fallback.h"

#include "base/clock.h"

/* Each return to perf events risks a few cut stacks, so each takes longer to earn. */
enum {
    FIRST_CALM_SAMPLES = 2000,
    CALM_GROWTH = 4,
    CALM_FOR_KERNEL_SAMPLE = 200, /* so that a thread stays while one in this many is there */
};

enum cause {
    CAUSE_CUT_COPY,
    CAUSE_INTERPRETER,
    CAUSE_KERNEL_TIME,
};

struct history {
    uint64_t from, until;
    uint64_t calm, calm_needed;
    bool cannot_pause, is_interpreted;
    bool is_copied; /* and so paused only for its time in the kernel */
};

struct ptrace_fallback {
    struct pauser *pauser;
    uint64_t copy_size;
    bool copies_skip_kernel, has_failed;
    GHashTable *histories; /* by tid */
    GHashTable *masters;   /* the set of processes whose forked children interpret */
};

static bool keeps_pausing(void *context, pid_t tid, const struct walk_result *result,
                          bool in_kernel)
{
    struct ptrace_fallback *fallback = context;
    struct history *history = g_hash_table_lookup(fallback->histories, GINT_TO_POINTER(tid));
    if (!history)
        return false;
    bool would_fit = result && !result->needs_pause && result->span < fallback->copy_size * 3 / 4;
    history->calm = would_fit ? history->calm + 1 : 0;
    if (in_kernel && fallback->copies_skip_kernel && (history->is_copied || !STOPS_SHOW_FAULTS))
        history->calm -= MIN(history->calm, CALM_FOR_KERNEL_SAMPLE);
    history->cannot_pause = !result;
    fallback->has_failed |= !result;
    if (result && history->calm < history->calm_needed)
        return true;
    history->until = clock_now();
    return false;
}

struct ptrace_fallback *ptrace_fallback_new(const struct capture_plan *plan, uint64_t copy_size,
                                            bool copies_skip_kernel)
{
    struct ptrace_fallback *fallback = g_new(struct ptrace_fallback, 1);
    *fallback = (struct ptrace_fallback){
        .pauser = pauser_new(plan, plan->wall ? PAUSER_WALL : PAUSER_CPU,
                             (struct pauser_client){fallback, keeps_pausing}),
        .copy_size = copy_size,
        .copies_skip_kernel = copies_skip_kernel,
        .histories = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .masters = g_hash_table_new(NULL, NULL),
    };
    return fallback;
}

void ptrace_fallback_free(struct ptrace_fallback *fallback)
{
    pauser_free(fallback->pauser);
    g_hash_table_unref(fallback->histories);
    g_hash_table_unref(fallback->masters);
    g_free(fallback);
}

struct pauser *ptrace_fallback_pauser(struct ptrace_fallback *fallback)
{
    return fallback->pauser;
}

bool ptrace_fallback_has_failed(const struct ptrace_fallback *fallback)
{
    return fallback->has_failed;
}

bool ptrace_fallback_covers(const struct ptrace_fallback *fallback, pid_t tid, uint64_t time)
{
    const struct history *history = g_hash_table_lookup(fallback->histories, GINT_TO_POINTER(tid));
    return history && !history->is_copied && history->from <= time && time < history->until;
}

bool ptrace_fallback_follows(const struct ptrace_fallback *fallback, pid_t tid)
{
    const struct history *history = g_hash_table_lookup(fallback->histories, GINT_TO_POINTER(tid));
    return history && history->until == NEVER;
}

static void take_over(struct ptrace_fallback *fallback, struct process thread, enum cause cause)
{
    const struct history *last =
        g_hash_table_lookup(fallback->histories, GINT_TO_POINTER(thread.tid));
    bool is_copied = cause == CAUSE_KERNEL_TIME && STOPS_SHOW_FAULTS;
    if (last && last->cannot_pause)
        return;
    bool is_new = pauser_follow(fallback->pauser, thread, false);
    if ((!is_new && (!last || !last->is_copied || is_copied)) ||
        !pauser_leave_to_copies(fallback->pauser, thread.tid, is_copied))
        return;
    struct history next = {clock_now(), NEVER, .calm_needed = FIRST_CALM_SAMPLES,
                           .is_interpreted = cause == CAUSE_INTERPRETER, is_copied};
    if (last)
        next.calm_needed = last->calm_needed * (last->is_copied ? 1 : CALM_GROWTH);
    g_hash_table_insert(fallback->histories, GINT_TO_POINTER(thread.tid),
                        g_memdup2(&next, sizeof next));
    struct process_stat stat;
    if (next.is_interpreted && thread.tid == thread.pid && process_stat(thread, &stat) &&
        stat.is_only_forked)
        g_hash_table_add(fallback->masters, GINT_TO_POINTER(stat.parent));
}

void ptrace_fallback_consider(struct ptrace_fallback *fallback, struct process thread,
                              const struct walk_result *result)
{
    enum outcome outcome = result->stack->outcome;
    bool is_interpreted = outcome == OUTCOME_FRAMES_NOT_COPIED || outcome == OUTCOME_OK;
    if (outcome_needs_pause(outcome) || result->needs_pause)
        take_over(fallback, thread, is_interpreted ? CAUSE_INTERPRETER : CAUSE_CUT_COPY);
}

bool ptrace_fallback_kernel_time(struct ptrace_fallback *fallback, struct process thread,
                                 uint64_t periods)
{
    take_over(fallback, thread, CAUSE_KERNEL_TIME);
    return pauser_owe_kernel_time(fallback->pauser, thread.tid, periods);
}

void ptrace_fallback_inherit(struct ptrace_fallback *fallback, struct process thread, pid_t creator)
{
    const struct history *history =
        g_hash_table_lookup(fallback->histories, GINT_TO_POINTER(creator));
    if (history && history->is_interpreted && history->until == NEVER)
        take_over(fallback, thread, CAUSE_INTERPRETER);
}

void ptrace_fallback_forked(struct ptrace_fallback *fallback, struct process child, pid_t parent)
{
    struct process_stat stat;
    /* Taking it over puts its parent back. One that starts other programs is left out. */
    if (g_hash_table_remove(fallback->masters, GINT_TO_POINTER(parent)) &&
        process_stat(child, &stat) && stat.is_only_forked)
        take_over(fallback, child, CAUSE_INTERPRETER);
}

void ptrace_fallback_forget(struct ptrace_fallback *fallback, pid_t tid)
{
    g_hash_table_remove(fallback->masters, GINT_TO_POINTER(tid));
    g_hash_table_remove(fallback->histories, GINT_TO_POINTER(tid));
}
