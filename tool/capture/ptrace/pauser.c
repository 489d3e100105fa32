/*
 * At each tick, a thread is in one of three states:
 *
 *   still     It has not run since it was last seen off the CPU, so its stack is as it was.
 *   blocked   /proc gives its sp and pc, and its stack can be read without touching it. That
 *             matters, because stopping a thread in epoll_wait() and its like restarts the timeout.
 *   runnable  The supervisor is asked to stop it, and it is sampled when it has. That takes until
 *             it next has a CPU, so stops are awaited without blocking.
 *
 * Samples are not counted by ticks. Each thread is owed one for each period on its clock, and its
 * next stack is given that weight. So a stop may be left out, if it would cost the thread too much
 * (stop_policy.h), or disbelieved, if the scheduler chose its place, and shares stay right.
 */
#include "capture/ptrace/pauser.h"

#include "base/clock.h"
#include "capture/ptrace/dues.h"
#include "capture/ptrace/standing.h"
#include "capture/ptrace/stops.h"

#define CLOCK_STALENESS (50 * MILLISECOND) /* a running thread's is updated now and then */
#define LONGEST_DELAY (100 * MILLISECOND)  /* past which later stacks say too little */

enum {
    IDLE_STRIDE = 8, /* ticks between looks at a sleeping thread, in CPU mode */
    QUEUED_SHARE =
        4 /* of its wait so far, between looks at one that needs a CPU in order to stop */
};

static void free_thread(void *value)
{
    struct thread *thread = value;
    thread_watch_close(&thread->watch);
    stack_replace(&thread->stack, NULL);
    recent_stacks_clear(&thread->running);
    g_free(thread);
}

static void look(void *context, void *value);

struct pauser *pauser_new(const struct capture_plan *plan, enum pauser_mode mode,
                          struct pauser_client client)
{
    struct pauser *pauser = g_new0(struct pauser, 1);
    pauser->plan = *plan;
    pauser->mode = mode;
    pauser->client = client;
    pauser->period = SECOND / plan->frequency;
    pauser->max_arrears = MAX(USUAL_ARREARS, LONGEST_DELAY / pauser->period);
    pauser->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    pauser->awaited = g_ptr_array_new();
    pauser->rota = rota_new(pauser->period, mode == PAUSER_CPU ? IDLE_STRIDE : 1, look, pauser);
    return pauser;
}

void pauser_free(struct pauser *pauser)
{
    g_hash_table_unref(pauser->threads);
    g_ptr_array_unref(pauser->awaited);
    rota_free(pauser->rota);
    g_free(pauser);
}

bool pauser_awaits_stops(const struct pauser *pauser)
{
    return pauser->awaited->len > 0;
}

bool pauser_was_starved(const struct pauser *pauser)
{
    return pauser->was_starved;
}

static uint64_t tick_after(const struct pauser *pauser, uint64_t time)
{
    return time - time % pauser->period + pauser->period;
}

/* If it has been found late, its clocks say how much of its life was missed, at least. */
static void count_youth(struct pauser *pauser, struct thread *thread)
{
    uint64_t queued = thread->seen.waiting / pauser->period,
             ran = thread->seen.running / pauser->period;
    if (queued + ran < USUAL_ARREARS)
        return;
    thread->paid -= (queued + ran) * pauser->period;
    dues_label(pauser, thread, queued, OUTCOME_RUNNABLE);
    dues_label(pauser, thread, ran, OUTCOME_NOT_CAUGHT);
}

bool pauser_follow(struct pauser *pauser, struct process id, bool is_new)
{
    if (g_hash_table_contains(pauser->threads, GINT_TO_POINTER(id.tid)))
        return false;
    struct thread *thread = g_new0(struct thread, 1);
    thread_watch_init(&thread->watch, id);
    if (!thread_watch_schedule(&thread->watch, &thread->seen)) {
        free_thread(thread);
        return false;
    }
    stop_policy_init(&thread->policy, id, &thread->seen);
    thread->queued_paid = thread->seen.waiting;
    uint64_t now = thread->followed_at = thread->looked_at = thread->moved_at = clock_now();
    if (pauser->mode != PAUSER_CPU)
        thread->paid = now - now % pauser->period;
    else /* A random phase gives a thread that runs for half a period half a chance of a sample. */
        thread->paid = (is_new ? 0 : thread->seen.running) -
                       (uint64_t)g_random_int_range(0, (gint32)pauser->period);
    if (is_new && pauser->mode == PAUSER_WALL)
        count_youth(pauser, thread);
    pauser->next_tick = MIN(pauser->next_tick, tick_after(pauser, now));
    g_hash_table_insert(pauser->threads, GINT_TO_POINTER(id.tid), thread);
    rota_add(pauser->rota, &thread->rota, thread, id.pid, thread->seen.running);
    return true;
}

static void drop(struct pauser *pauser, struct thread *thread)
{
    stops_settle(pauser, thread);
    rota_remove(pauser->rota, &thread->rota);
    g_hash_table_remove(pauser->threads, GINT_TO_POINTER(thread->watch.thread.tid));
}

static void collect_stops(struct pauser *pauser)
{
    for (guint i = pauser->awaited->len; i-- > 0;) {
        struct thread *thread = pauser->awaited->pdata[i];
        if (!stops_collect(pauser, thread))
            drop(pauser, thread);
    }
}

bool pauser_leave_to_copies(struct pauser *pauser, pid_t tid, bool is_copied)
{
    struct thread *thread = g_hash_table_lookup(pauser->threads, GINT_TO_POINTER(tid));
    if (!thread)
        return false;
    if (thread->is_copied) {
        stops_release(pauser, thread);
        thread_watch_schedule(&thread->watch, &thread->seen);
        dues_end_copies(pauser, thread);
        recent_stacks_clear(&thread->running);
        stop_policy_init(&thread->policy, thread->watch.thread, &thread->seen);
        thread->is_still = false;
    }
    thread->is_copied = is_copied;
    thread->copied_from = thread->paid;
    thread->copies = thread->in_kernel = 0;
    return true;
}

void pauser_note_copy(struct pauser *pauser, pid_t tid)
{
    struct thread *thread = g_hash_table_lookup(pauser->threads, GINT_TO_POINTER(tid));
    if (thread && thread->is_copied)
        thread->copies++;
}

bool pauser_owe_kernel_time(struct pauser *pauser, pid_t tid, uint64_t periods)
{
    struct thread *thread = g_hash_table_lookup(pauser->threads, GINT_TO_POINTER(tid));
    if (!thread || periods > pauser->max_arrears / 2)
        return false;
    thread->kernel_periods += periods;
    thread->kernel_periods_until = thread->seen.running + pauser->max_arrears * pauser->period;
    return true;
}

uint64_t pauser_count(const struct pauser *pauser)
{
    uint64_t count = pauser->count, now = clock_now();
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, pauser->threads);
    for (void *value; g_hash_table_iter_next(&threads, NULL, &value);) {
        const struct thread *thread = value;
        count += dues_owed(pauser, thread, now) + thread->kernel_periods;
        count -= dues_copied(pauser, thread);
    }
    return count;
}

static void look_at_changed(struct pauser *pauser, struct thread *thread,
                            const struct schedule *before, bool was_resting)
{
    struct system_call call;
    enum thread_state state = thread_watch_state(&thread->watch, &call);
    uint64_t now = clock_now();
    if (state != THREAD_BLOCKED || schedule_has_run(before, &thread->seen))
        thread->moved_at = now;
    if (was_resting && pauser->mode != PAUSER_CPU && !pauser->was_starved &&
        now - thread->looked_at > 2 * pauser->period)
        dues_count_waking(pauser, thread, before, state == THREAD_BLOCKED, now);
    else
        dues_count_held(pauser, thread, thread->looked_at);
    if (pauser->client.stirred)
        pauser->client.stirred(pauser->client.context, thread->watch.thread);
    thread->is_still = state == THREAD_BLOCKED && pauser->mode == PAUSER_CPU;
    thread->was_blocked = state == THREAD_BLOCKED;
    thread->blocked_clock = thread->was_blocked ? thread->seen.running : thread->blocked_clock;
    thread->is_waiting = false;
    stack_replace(&thread->stack, NULL);
    if (state == THREAD_BLOCKED) {
        if (!thread->is_still && !standing_sample_blocked(pauser, thread, &call, now))
            stops_request(pauser, thread, now);
    } else if (pauser->mode == PAUSER_BLOCKED || !dues_may_be_owed(pauser, thread, now)) {
        return;
    } else if (now >= stop_policy_allows_from(&thread->policy) ||
               (!thread->running.added && !thread->is_copied)) {
        stops_request(pauser, thread, now);
    } else if (pauser->mode == PAUSER_WALL) {
        dues_count(pauser, thread, recent_stacks_last(&thread->running), now,
                   dues_pay(pauser, thread, dues_owed(pauser, thread, now)));
    }
}

/* A thread that calls exec takes the place of the main one, and brings its own clock. */
static void notice_successor(struct pauser *pauser, struct thread *thread,
                             const struct schedule *now)
{
    uint64_t elapsed = pauser->next_tick - thread->looked_at;
    if (now->turns >= thread->seen.turns &&
        now->running - thread->seen.running <= elapsed + CLOCK_STALENESS)
        return;
    dues_count_held(pauser, thread, thread->looked_at);
    thread->seen = *now;
    thread->queued_paid = now->waiting;
    thread->is_still = false;
    if (pauser->mode == PAUSER_CPU)
        thread->paid = thread->copied_from = now->running;
    thread->copies = thread->in_kernel = thread->retry_at = 0;
    stops_release(pauser, thread);
}

/* Its wait ended at some time since it was last known to be asleep. */
static void count_last_wait(struct pauser *pauser, struct thread *thread)
{
    uint64_t asleep_at = MAX(thread->looked_at, rota_quiet_at(&thread->rota));
    uint64_t doubt = MIN(clock_now() - asleep_at, LONGEST_HOLD);
    dues_count_held(pauser, thread, asleep_at + doubt / 2);
}

static void end_thread(struct pauser *pauser, struct thread *thread)
{
    struct process id = thread->watch.thread;
    if (thread->rota.rest != REST_NONE)
        count_last_wait(pauser, thread);
    drop(pauser, thread);
    if (pauser->client.ended)
        pauser->client.ended(pauser->client.context, id);
}

static void look_at_awaited(struct pauser *pauser, struct thread *thread,
                            const struct schedule *schedule)
{
    uint64_t now = pauser->tick.begun;
    if ((pauser->mode != PAUSER_WALL || !standing_look_at_awaited(pauser, thread, schedule)) &&
        !schedule_has_run(&thread->seen, schedule))
        thread->rota.put_off_until = now + (now - MIN(now, thread->still_since)) / QUEUED_SHARE;
}

static void look(void *context, void *value)
{
    struct pauser *pauser = context;
    struct thread *thread = value;
    bool is_main = thread->watch.thread.tid == thread->watch.thread.pid;
    struct schedule now;
    if (!thread_watch_schedule(&thread->watch, &now)) {
        end_thread(pauser, thread);
        return;
    }
    if (is_main)
        notice_successor(pauser, thread, &now);
    struct schedule before = thread->seen;
    bool was_resting = thread->rota.rest != REST_NONE;
    bool has_changed = thread->stop || !thread->is_still || schedule_has_run(&before, &now);
    rota_note(pauser->rota, &thread->rota, now.running, has_changed);
    uint64_t tick = thread->alive_at = pauser->next_tick - pauser->period;
    if (thread->stop) {
        look_at_awaited(pauser, thread, &now);
        return;
    }
    thread->seen = now;
    if (thread->is_waiting) /* the time from its waking is counted with the wait */
        thread->queued_paid += now.waiting - before.waiting;
    if (pauser->mode == PAUSER_CPU)
        dues_limit(pauser, thread);
    if (pauser->mode == PAUSER_BLOCKED)
        sink_count_unknown(pauser->plan.sink, thread->watch.thread, tick,
                           now.waiting / pauser->period - before.waiting / pauser->period,
                           OUTCOME_RUNNABLE);
    if (thread->is_copied && now.running < thread->retry_at)
        thread->rota.put_off_until = tick + (thread->retry_at - now.running);
    else if (has_changed)
        look_at_changed(pauser, thread, &before, was_resting);
    else if (tick + (tick - thread->looked_at) > thread->paid + LONGEST_HOLD) /* at the next look */
        dues_count_held(pauser, thread, tick);
    thread->looked_at = tick;
}

uint64_t pauser_run(struct pauser *pauser)
{
    collect_stops(pauser);
    if (g_hash_table_size(pauser->threads) == 0) {
        pauser->next_tick = 0;
        return NEVER;
    }
    uint64_t now = clock_now();
    if (now >= pauser->next_tick) {
        pauser->was_starved =
            pauser->next_tick && now - pauser->next_tick > pauser->max_arrears * pauser->period;
        pauser->tick = (struct tick_time){pauser->next_tick, now};
        pauser->next_tick = tick_after(pauser, now);
        guint awaited = pauser->awaited->len;
        rota_tick(pauser->rota, now);
        if (pauser->awaited->len != awaited)
            supervisor_wake(pauser->plan.supervisor);
    }
    uint64_t idle_until = pauser->client.stirred ? 0 : rota_idle_until(pauser->rota);
    pauser->next_tick = tick_after(pauser, idle_until == NEVER ? now : MAX(now, idle_until));
    return pauser->next_tick;
}

void pauser_let_go(struct pauser *pauser)
{
    collect_stops(pauser);
    while (pauser_awaits_stops(pauser))
        stops_release(pauser, pauser->awaited->pdata[0]);
}

void pauser_account(struct pauser *pauser)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, pauser->threads);
    for (void *value;
         pauser->mode != PAUSER_CPU && g_hash_table_iter_next(&threads, NULL, &value);) {
        struct thread *thread = value;
        struct schedule schedule;
        uint64_t now = clock_now();
        bool is_alive = thread_watch_schedule(&thread->watch, &schedule);
        thread->alive_at = is_alive ? now : thread->alive_at;
        if (thread->is_still && is_alive && !schedule_has_run(&thread->seen, &schedule))
            dues_count_held(pauser, thread, now);
        else if (thread->rota.rest != REST_NONE)
            count_last_wait(pauser, thread);
        else
            dues_count_held(pauser, thread, thread->looked_at);
    }
}

void pauser_stop(struct pauser *pauser)
{
    pauser_let_go(pauser);
    pauser_account(pauser);
    g_autoptr(GList) threads = g_hash_table_get_values(pauser->threads);
    for (const GList *link = threads; link; link = link->next)
        drop(pauser, link->data);
}
