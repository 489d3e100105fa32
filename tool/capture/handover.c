#include "capture/handover.h"

#include "base/clock.h"

/* Each return to perf events risks a few cut stacks, so each takes longer to earn. */
enum {
    FIRST_CALM_SAMPLES = 2000,
    CALM_GROWTH = 4,
    CALM_FOR_KERNEL_SAMPLE = 200, /* so that a thread stays while one in this many is there */
};

struct history {
    uint64_t from, until;
    uint64_t calm, calm_needed;
    bool cannot_pause, is_interpreted;
};

struct handover {
    struct pauser *pauser;
    uint64_t copy_size;
    bool copies_skip_kernel, has_failed;
    GHashTable *histories; /* by tid */
};

static bool keeps_pausing(void *context, pid_t tid, const struct verdict *verdict, bool in_kernel)
{
    struct handover *handover = context;
    struct history *history = g_hash_table_lookup(handover->histories, GINT_TO_POINTER(tid));
    if (!history)
        return false;
    bool would_fit =
        verdict && !verdict->needs_pause && verdict->span < handover->copy_size * 3 / 4;
    history->calm = would_fit ? history->calm + 1 : 0;
    if (in_kernel && handover->copies_skip_kernel)
        history->calm -= MIN(history->calm, CALM_FOR_KERNEL_SAMPLE);
    history->cannot_pause = !verdict;
    handover->has_failed |= !verdict;
    if (verdict && history->calm < history->calm_needed)
        return true;
    history->until = clock_now();
    return false;
}

struct handover *handover_new(const struct capture_plan *plan, uint64_t copy_size,
                              bool copies_skip_kernel)
{
    struct handover *handover = g_new(struct handover, 1);
    *handover = (struct handover){
        .pauser = pauser_new(plan, plan->wall ? PAUSER_WALL : PAUSER_CPU,
                             (struct pauser_client){handover, keeps_pausing}),
        .copy_size = copy_size,
        .copies_skip_kernel = copies_skip_kernel,
        .histories = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return handover;
}

void handover_free(struct handover *handover)
{
    pauser_free(handover->pauser);
    g_hash_table_unref(handover->histories);
    g_free(handover);
}

struct pauser *handover_pauser(struct handover *handover)
{
    return handover->pauser;
}

bool handover_has_failed(const struct handover *handover)
{
    return handover->has_failed;
}

bool handover_covers(const struct handover *handover, pid_t tid, uint64_t time)
{
    const struct history *history = g_hash_table_lookup(handover->histories, GINT_TO_POINTER(tid));
    return history && history->from <= time && time < history->until;
}

void handover_consider(struct handover *handover, struct process thread,
                       const struct verdict *verdict)
{
    if (!outcome_needs_pause(verdict->outcome) && !verdict->needs_pause)
        return;
    const struct history *last =
        g_hash_table_lookup(handover->histories, GINT_TO_POINTER(thread.tid));
    if ((last && last->cannot_pause) || !pauser_follow(handover->pauser, thread, false))
        return;
    bool is_interpreted =
        verdict->outcome == OUTCOME_FRAMES_NOT_COPIED || verdict->outcome == OUTCOME_OK;
    struct history next = {clock_now(), NEVER,
                           .calm_needed =
                               last ? last->calm_needed * CALM_GROWTH : FIRST_CALM_SAMPLES,
                           .is_interpreted = is_interpreted};
    g_hash_table_insert(handover->histories, GINT_TO_POINTER(thread.tid),
                        g_memdup2(&next, sizeof next));
}

bool handover_kernel_time(struct handover *handover, struct process thread, uint64_t periods)
{
    handover_consider(handover, thread, &(struct verdict){OUTCOME_KERNEL_TIME});
    return pauser_owe_kernel_time(handover->pauser, thread.tid, periods);
}

void handover_inherit(struct handover *handover, struct process thread, pid_t creator)
{
    const struct history *history =
        g_hash_table_lookup(handover->histories, GINT_TO_POINTER(creator));
    if (history && history->is_interpreted && history->until == NEVER)
        handover_consider(handover, thread, &(struct verdict){OUTCOME_FRAMES_NOT_COPIED});
}

void handover_forget(struct handover *handover, pid_t tid)
{
    g_hash_table_remove(handover->histories, GINT_TO_POINTER(tid));
}
