#include "capture/ptrace/stops.h"

#include "base/clock.h"
#include "capture/ptrace/dues.h"
#include "capture/ptrace/standing.h"

#define YOUTH SECOND /* in which a thread may well end, with the time since its last look */

enum {
    FEW_ARREARS = 8,    /* which one stack may stand for */
    LONGEST_STRIDE = 6, /* in periods, between a copied thread's stops */
    RETRY_STRIDE = 3,   /* likewise, after one that said nothing */
    LATELY = 16,
};

static bool keeps_following(struct pauser *pauser, const struct thread *thread,
                            const struct walk_result *result, bool in_kernel)
{
    return !pauser->client.stopped ||
           pauser->client.stopped(pauser->client.context, thread->watch.thread.tid, result,
                                  in_kernel);
}

/* A stop restarts the idle time of io_uring's polling thread, which then never goes to sleep. */
static bool count_if_kernel_worker(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    struct process_stat stat;
    if (thread->has_user_side || !process_stat(thread->watch.thread, &stat))
        return false;
    thread->has_user_side = !stat.is_kernel_worker;
    if (thread->has_user_side)
        return false;
    g_auto(WalkResult) result = standing_unwind(pauser, thread, (struct registers){0});
    g_autoptr(Stack) stack = stack_new_in_kernel(result.stack);
    standing_update_name(pauser, thread, now);
    dues_count(pauser, thread, stack, now,
               dues_pay(pauser, thread, dues_owed(pauser, thread, now)));
    dues_count_kernel(pauser, thread, stack);
    return true;
}

void stops_request(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    if (count_if_kernel_worker(pauser, thread, now))
        return;
    thread->stop = supervisor_ask(pauser->plan.supervisor, thread->watch.thread,
                                  stop_policy_ask(&thread->policy, pauser->tick));
    thread->still_since = now;
    if (thread->stop)
        g_ptr_array_add(pauser->awaited, thread);
}

bool stops_release(struct pauser *pauser, struct thread *thread)
{
    if (!thread->stop)
        return false;
    g_ptr_array_remove_fast(pauser->awaited, thread);
    thread->rota.put_off_until = 0;
    thread->clock_lag = clock_now() - thread->seen.running;
    return supervisor_release(pauser->plan.supervisor, g_steal_pointer(&thread->stop));
}

static bool has_run_lately(const struct pauser *pauser, const struct thread *thread)
{
    return thread->running.added &&
           thread->seen.running - thread->running_clock < pauser->max_arrears * pauser->period;
}

/* Its recent stacks stand in for a stop that says nothing of where the thread uses the CPU. */
static bool can_pass_over(const struct pauser *pauser, const struct thread *thread,
                          enum stop_place place)
{
    if (place == PLACE_UNFAIR && has_run_lately(pauser, thread))
        return true;
    uint64_t owed = dues_owed(pauser, thread, 0);
    return pauser->mode == PAUSER_CPU &&
           (owed == 0 || place == PLACE_WAITING ||
            (place == PLACE_UNFAIR && owed < pauser->max_arrears / 2));
}

/*
 * With a share s of the time in the kernel, a stop for each 1/2s periods finds whose that is as
 * surely as the copies do for the rest. At random, so as not to fall into step with the program.
 */
static uint64_t choose_stride(const struct pauser *pauser, const struct thread *thread)
{
    if (thread->kernel_periods)
        return 0;
    double periods = 1 / MAX(2 * dues_kernel_share(pauser, thread), 1.0 / LONGEST_STRIDE);
    return (uint64_t)((periods - 1) * g_random_double_range(0.5, 1.5) * (double)pauser->period);
}

/*
 * Few of a server's stops are fair, and each costs more than its turn, so they go by its own clock.
 * That would always find a busy thread just as it had lost its CPU.
 */
static void put_off_retry(const struct pauser *pauser, struct thread *thread, uint64_t now)
{
    uint64_t clock = thread->seen.running, lately = LATELY * pauser->period;
    if (thread->blocked_clock && clock - thread->blocked_clock < lately)
        thread->retry_at = clock + RETRY_STRIDE * pauser->period;
    else if (!thread->kernel_periods && clock - thread->running_clock < lately)
        stop_policy_put_off(&thread->policy, now + RETRY_STRIDE * pauser->period);
}

/* False if the thread is given up. */
static bool sample_stopped(struct pauser *pauser, struct thread *thread)
{
    struct schedule asked = thread->seen;
    struct stop stop = *thread->stop;
    thread_watch_schedule(&thread->watch, &thread->seen);
    thread->registers = stop.registers;
    enum stop_place place = stop_policy_judge(&thread->policy, &stop, &asked, &thread->seen);
    uint64_t now = clock_now();
    if (can_pass_over(pauser, thread, place)) {
        thread->is_still = stops_release(pauser, thread);
        if (thread->is_copied)
            put_off_retry(pauser, thread, now);
        if (place == PLACE_UNFAIR && has_run_lately(pauser, thread) &&
            (pauser->mode == PAUSER_WALL || dues_owed(pauser, thread, now) > FEW_ARREARS))
            dues_count_recent(pauser, thread, now);
        return true;
    }

    struct system_call call = {NO_SYSTEM_CALL};
    if (place == PLACE_WAITING && pauser->mode != PAUSER_CPU) {
        thread_watch_state(&thread->watch, &call);
        standing_note_wait(thread, &call);
    }
    g_auto(WalkResult) result = thread->is_copied && !stop.was_in_kernel
                                    ? (struct walk_result){stack_new_unknown(OUTCOME_NOT_CAUGHT)}
                                    : standing_unwind(pauser, thread, stop.registers);
    thread->is_still = stops_release(pauser, thread);
    stop_policy_charge(&thread->policy, &stop, place, &thread->seen, thread->is_still,
                       result.needs_pause);
    if (!thread->is_still)
        return true;
    if (thread->is_copied)
        stop_policy_put_off(&thread->policy, now + choose_stride(pauser, thread));
    thread->stack =
        stop.was_in_kernel ? stack_new_in_kernel(result.stack) : stack_ref(result.stack);
    thread->is_waiting = place == PLACE_WAITING;
    if (place == PLACE_WAITING)
        recent_stacks_clear(&thread->running);
    else
        recent_stacks_add(&thread->running, thread->stack, now);
    pauser->has_seen_task |= thread->stack->task != 0;
    if (pauser->mode == PAUSER_CPU && !pauser->client.stirred && now - thread->followed_at > YOUTH)
        thread->rota.put_off_until = stop_policy_allows_from(&thread->policy);
    thread->running_at = now;
    thread->running_clock = thread->seen.running;
    standing_update_name(pauser, thread, now);
    dues_count_still(pauser, thread, now);
    if (stop.was_in_kernel || thread->seen.running > thread->kernel_periods_until)
        dues_count_kernel(pauser, thread, stop.was_in_kernel ? thread->stack : NULL);
    return keeps_following(pauser, thread, &result, stop.was_in_kernel);
}

/* False if the thread is given up. */
static bool miss_stop(struct pauser *pauser, struct thread *thread, enum stop_state state)
{
    stops_release(pauser, thread);
    uint64_t owed = dues_owed(pauser, thread, clock_now());
    bool is_refused = state == STOP_REFUSED && !process_thread_has_exited(&thread->watch.thread);
    bool is_overdue = is_refused || (pauser->mode == PAUSER_WALL && owed >= USUAL_ARREARS);
    if (is_overdue && pauser->mode == PAUSER_WALL && thread->was_blocked) {
        g_autoptr(Stack) unknown = stack_new_unknown(OUTCOME_NOT_PAUSED);
        dues_count_wait(pauser, thread, unknown, clock_now(), dues_pay(pauser, thread, owed),
                        thread->wait);
    } else if (is_overdue) {
        dues_label(pauser, thread, owed, OUTCOME_NOT_PAUSED);
    }
    return !is_refused || keeps_following(pauser, thread, NULL, false);
}

void stops_settle(struct pauser *pauser, struct thread *thread)
{
    stops_release(pauser, thread);
    dues_count_held(pauser, thread, thread->looked_at);
    dues_count_kernel(pauser, thread, NULL);
    if (pauser->mode == PAUSER_WALL && !thread->is_still &&
        thread->alive_at > thread->paid + USUAL_ARREARS * pauser->period)
        dues_label(pauser, thread, dues_owed(pauser, thread, thread->alive_at), OUTCOME_NOT_CAUGHT);
    if (thread->is_copied && has_run_lately(pauser, thread))
        dues_count_recent(pauser, thread, clock_now());
    uint64_t owed = pauser->mode == PAUSER_CPU ? dues_owed(pauser, thread, 0) : 0;
    if (thread->running.added && owed <= FEW_ARREARS)
        dues_count(pauser, thread, recent_stacks_last(&thread->running), thread->running_at,
                   dues_pay(pauser, thread, owed));
    if (thread->is_copied)
        dues_end_copies(pauser, thread);
}

bool stops_collect(struct pauser *pauser, struct thread *thread)
{
    enum stop_state state = supervisor_state(pauser->plan.supervisor, thread->stop);
    return state == STOP_ASKED ||
           (state == STOP_HELD ? sample_stopped(pauser, thread) : miss_stop(pauser, thread, state));
}
