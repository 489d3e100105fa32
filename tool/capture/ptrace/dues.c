#include "capture/ptrace/dues.h"

#include "base/clock.h"

#define LONGEST_BACKDATING (10 * SECOND)
#define TIME_OF_STOP (100 * MICROSECOND) /* on the thread's own clock, or as little as a tenth */

enum {
    STEERING = 8 /* each weight makes up one part in this of the difference */
};

uint64_t dues_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now)
{
    return ((pauser->mode == PAUSER_CPU ? thread->seen.running : now) - thread->paid) /
           pauser->period;
}

bool dues_may_be_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now)
{
    return pauser->mode != PAUSER_CPU || now - thread->clock_lag - thread->paid >= pauser->period;
}

uint64_t dues_pay(struct pauser *pauser, struct thread *thread, uint64_t periods)
{
    thread->paid += periods * pauser->period;
    pauser->count += periods;
    return periods;
}

uint64_t dues_copied(const struct pauser *pauser, const struct thread *thread)
{
    return MIN(thread->copies, (thread->seen.running - thread->copied_from) / pauser->period);
}

double dues_kernel_share(const struct pauser *pauser, const struct thread *thread)
{
    uint64_t periods = (thread->seen.running - thread->copied_from) / pauser->period;
    return periods ? 1 - (double)dues_copied(pauser, thread) / (double)periods : 0;
}

void dues_end_copies(struct pauser *pauser, struct thread *thread)
{
    dues_label(pauser, thread, dues_owed(pauser, thread, 0), OUTCOME_KERNEL_TIME);
    pauser->count -= dues_copied(pauser, thread);
}

static void lose_to_lateness(struct pauser *pauser, struct thread *thread, uint64_t periods)
{
    if (thread->is_copied)
        dues_label(pauser, thread, periods, OUTCOME_KERNEL_TIME);
    else if (dues_pay(pauser, thread, periods))
        pauser->plan.sink->lost(pauser->plan.sink, LOST_RECORDER_LATE, periods);
}

void dues_label(struct pauser *pauser, struct thread *thread, uint64_t periods, enum outcome reason)
{
    dues_pay(pauser, thread, periods);
    if (thread->is_copied) {
        double in_kernel = (double)periods * dues_kernel_share(pauser, thread);
        periods = (uint64_t)(in_kernel + g_random_double());
        thread->in_kernel += periods;
        reason = OUTCOME_KERNEL_TIME;
    }
    sink_count_unknown(pauser->plan.sink, thread->watch.thread, clock_now(), periods, reason);
}

void dues_count_wait(struct pauser *pauser, const struct thread *thread, struct stack *stack,
                     uint64_t time, uint64_t periods, enum wait_kind kind)
{
    if (periods > 0)
        pauser->plan.sink->count(pauser->plan.sink,
                                 &(struct sample){SAMPLE_HELD, time, thread->watch.thread, stack,
                                                  periods, UNKNOWN_CPU, .is_waiting = true, kind});
}

/*
 * A runnable thread looks the same with a CPU and without. The kernel says afterwards how long it
 * went without, and so many of its next periods are counted as that.
 */
static uint64_t take_queued(const struct pauser *pauser, struct thread *thread, uint64_t periods)
{
    if (pauser->mode != PAUSER_WALL || thread->is_waiting ||
        thread->seen.waiting < thread->queued_paid)
        return 0;
    uint64_t queued = MIN(periods, (thread->seen.waiting - thread->queued_paid) / pauser->period);
    thread->queued_paid += queued * pauser->period;
    return queued;
}

/*
 * Stops say whose the time in the kernel is, but the clock, less the copies and the stops, says
 * better how much there is. Copies arrive late, so weights are only steered towards that, lest one
 * caller's time should go to the next.
 */
static uint64_t weigh_kernel_stop(const struct pauser *pauser, struct thread *thread,
                                  uint64_t periods)
{
    int64_t ours = (int64_t)(thread->policy.stop_count * TIME_OF_STOP / pauser->period);
    int64_t missing = (int64_t)((thread->paid - thread->copied_from) / pauser->period) -
                      (int64_t)(thread->copies + thread->in_kernel + periods);
    missing -= CLAMP(missing, ours / 10, ours);
    periods += CLAMP(missing / STEERING, -(int64_t)periods, (int64_t)periods);
    thread->in_kernel += periods;
    return periods;
}

static void count(struct pauser *pauser, struct thread *thread, struct stack *stack, uint64_t time,
                  uint64_t periods)
{
    uint64_t queued = take_queued(pauser, thread, periods);
    periods -= queued;
    dues_count_wait(pauser, thread, stack, time - periods * pauser->period, queued, WAIT_CPU);
    struct sample sample = {pauser->mode == PAUSER_CPU ? SAMPLE_SEEN : SAMPLE_HELD,
                            time,
                            thread->watch.thread,
                            stack,
                            periods,
                            UNKNOWN_CPU,
                            .is_waiting = thread->is_waiting,
                            thread->wait};
    if (periods > 0)
        pauser->plan.sink->count(pauser->plan.sink, &sample);
}

void dues_count(struct pauser *pauser, struct thread *thread, struct stack *stack, uint64_t time,
                uint64_t periods)
{
    if (thread->is_copied)
        periods = stack->in_kernel ? weigh_kernel_stop(pauser, thread, periods) : 0;
    count(pauser, thread, stack, time, periods);
}

/*
 * A thread that went without a CPU while we did has not moved on, however long that was. If it has
 * done more, no stack can stand for that wait, but it is still known for what it was.
 */
static void settle_lateness(struct pauser *pauser, struct thread *thread, uint64_t late)
{
    uint64_t queued =
        (thread->seen.waiting - MIN(thread->seen.waiting, thread->queued_paid)) / pauser->period;
    if (queued >= late && !thread->is_waiting)
        return;
    queued = MIN(queued, late);
    thread->queued_paid += queued * pauser->period;
    dues_label(pauser, thread, queued, OUTCOME_RUNNABLE);
    lose_to_lateness(pauser, thread, late - queued);
}

/* The thread has stood still from `still_since` until now. */
static void lose_unseen_time(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    uint64_t owed = dues_owed(pauser, thread, now),
             seen = (now - thread->still_since) / pauser->period + 1;
    if (pauser->mode == PAUSER_BLOCKED)
        thread->paid += (owed - MIN(owed, seen)) * pauser->period;
    else if (pauser->mode == PAUSER_WALL)
        settle_lateness(pauser, thread, owed - MIN(owed, seen + pauser->max_arrears));
}

void dues_count_still(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    lose_unseen_time(pauser, thread, now);
    dues_count(pauser, thread, thread->stack, now,
               dues_pay(pauser, thread, dues_owed(pauser, thread, now)));
}

void dues_count_held(struct pauser *pauser, struct thread *thread, uint64_t until)
{
    if (pauser->mode != PAUSER_CPU && thread->is_still && thread->stack &&
        until > MAX(thread->paid, thread->still_since))
        dues_count_still(pauser, thread, until);
}

/*
 * It slept for as much of the gap as its clocks do not account for. If it is awake, the rest goes
 * to its next stack. Otherwise nothing says where it ran, or when, so the two waits share the gap.
 */
void dues_count_waking(struct pauser *pauser, struct thread *thread, const struct schedule *before,
                       bool is_blocked_again, uint64_t now)
{
    uint64_t gap = now - thread->looked_at, ran = MIN(thread->seen.running - before->running, gap);
    bool shares = is_blocked_again && pauser->mode == PAUSER_WALL;
    uint64_t next_wait = shares ? MIN(gap - ran, pauser->max_arrears * pauser->period) / 2 : 0;
    dues_count_held(pauser, thread, now - ran - next_wait);
    if (!shares)
        return;
    thread->unseen += ran;
    uint64_t periods = MIN(thread->unseen / pauser->period, dues_owed(pauser, thread, now));
    thread->unseen -= periods * pauser->period;
    dues_label(pauser, thread, periods, OUTCOME_NOT_CAUGHT);
}

void dues_count_recent(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    stack_replace(&thread->stack, stack_ref(recent_stacks_last(&thread->running)));
    lose_unseen_time(pauser, thread, now);
    /*
     * Tasks take short turns, so at any time but its own a stack might fall in the wrong span. But
     * --wall must leave no gaps.
     */
    uint64_t oldest = now - MIN(now, LONGEST_BACKDATING);
    bool keeps_times =
        pauser->mode == PAUSER_CPU && pauser->has_seen_task && thread->running_at >= oldest;
    uint64_t left = dues_pay(pauser, thread, dues_owed(pauser, thread, now));
    for (uint64_t share = recent_stacks_share(&thread->running, left); left > 0;) {
        uint64_t periods = MIN(share, left);
        left -= periods;
        uint64_t time = now - left * pauser->period;
        struct stack *stack = keeps_times
                                  ? recent_stacks_next_since(&thread->running, oldest, &time)
                                  : recent_stacks_next(&thread->running);
        dues_count(pauser, thread, stack, time, periods);
    }
}

void dues_count_kernel(struct pauser *pauser, struct thread *thread, struct stack *stack)
{
    uint64_t periods = thread->kernel_periods, now = clock_now();
    thread->kernel_periods = 0;
    pauser->count += periods;
    if (stack)
        count(pauser, thread, stack, now, periods);
    else
        sink_count_unknown(pauser->plan.sink, thread->watch.thread, now, periods,
                           OUTCOME_KERNEL_TIME);
}

void dues_limit(struct pauser *pauser, struct thread *thread)
{
    uint64_t owed = dues_owed(pauser, thread, 0);
    if (owed <= pauser->max_arrears)
        return;
    if (pauser->was_starved)
        lose_to_lateness(pauser, thread, owed);
    else
        dues_label(pauser, thread, owed - pauser->max_arrears, OUTCOME_NOT_CAUGHT);
}
