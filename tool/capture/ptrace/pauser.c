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
#include "capture/ptrace/stop_policy.h"
#include "capture/recent_stacks.h"
#include "capture/wait_cause.h"
#include "process/live_stack.h"

#define NAME_INTERVAL (100 * MILLISECOND)
#define LONGEST_BACKDATING (10 * SECOND)
#define CLOCK_STALENESS (50 * MILLISECOND) /* a running thread's is updated now and then */
#define LONGEST_DELAY (100 * MILLISECOND)  /* past which later stacks say too little */

enum {
    USUAL_ARREARS = 32,
    FEW_ARREARS = 8,     /* which one stack may stand for */
    MAX_IDLE_STRIDE = 8, /* ticks between looks at a sleeping thread, in CPU mode */
};

struct thread {
    struct thread_watch watch;
    struct schedule seen;
    uint64_t paid;      /* on its clock: CPU time, or the time of day */
    uint64_t clock_lag; /* of its CPU time behind the time of day, when it was last released */

    bool has_user_side; /* once that is known */
    bool is_still, is_waiting;
    bool was_blocked;    /* at the last look, even if its stack then needed a stop */
    struct stack *stack; /* while it is still; NULL if that is not known */
    uint64_t still_since;
    enum wait_kind wait;  /* that of its last blocking call... */
    uint64_t wait_sp;     /* ...which was made from here */
    uint64_t queued_paid; /* on its clock of time spent waiting for a CPU */
    unsigned idle_ticks;

    struct stop *stop; /* while one is asked for */
    struct stop_policy policy;

    /* Its last stacks on a CPU. Under --wall, only those since it blocked. */
    struct recent_stacks running;
    uint64_t running_at, running_clock;

    uint64_t kernel_periods, kernel_periods_until; /* owed to its next stop in the kernel */

    /* From its last stop. They hold if it has only gone back into the same blocking call. */
    struct registers registers;

    uint64_t followed_at, looked_at, name_due;
};

struct pauser {
    struct capture_plan plan;
    enum pauser_mode mode;
    struct pauser_client client;
    uint64_t period, max_arrears, next_tick, ticks, count;
    struct tick_time tick;
    bool was_starved; /* before this tick */
    bool has_seen_task;
    GHashTable *threads; /* by tid */
    GPtrArray *awaited;  /* those with a stop */
    struct live_stack live;
};

static void free_thread(void *value)
{
    struct thread *thread = value;
    thread_watch_close(&thread->watch);
    stack_replace(&thread->stack, NULL);
    recent_stacks_clear(&thread->running);
    g_free(thread);
}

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
    return pauser;
}

void pauser_free(struct pauser *pauser)
{
    g_hash_table_unref(pauser->threads);
    g_ptr_array_unref(pauser->awaited);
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
    uint64_t now = thread->followed_at = thread->looked_at = clock_now();
    if (pauser->mode != PAUSER_CPU)
        thread->paid = now - now % pauser->period;
    else /* A random phase gives a thread that runs for half a period half a chance of a sample. */
        thread->paid = (is_new ? 0 : thread->seen.running) -
                       (uint64_t)g_random_int_range(0, (gint32)pauser->period);
    g_hash_table_insert(pauser->threads, GINT_TO_POINTER(id.tid), thread);
    return true;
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

static uint64_t periods_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now)
{
    return ((pauser->mode == PAUSER_CPU ? thread->seen.running : now) - thread->paid) /
           pauser->period;
}

uint64_t pauser_count(const struct pauser *pauser)
{
    uint64_t count = pauser->count;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, pauser->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        count +=
            periods_owed(pauser, thread, clock_now()) + ((struct thread *)thread)->kernel_periods;
    return count;
}

/* A running thread's clock is read only at a stop, but cannot have gained on the time of day. */
static bool may_be_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now)
{
    return pauser->mode != PAUSER_CPU || now - thread->clock_lag - thread->paid >= pauser->period;
}

static uint64_t pay(struct pauser *pauser, struct thread *thread, uint64_t periods)
{
    thread->paid += periods * pauser->period;
    pauser->count += periods;
    return periods;
}

static void lose_to_lateness(struct pauser *pauser, struct thread *thread, uint64_t periods)
{
    if (pay(pauser, thread, periods))
        pauser->plan.sink->lost(pauser->plan.sink, LOST_RECORDER_LATE, periods);
}

static void label(struct pauser *pauser, struct thread *thread, uint64_t periods,
                  enum outcome reason)
{
    sink_count_unknown(pauser->plan.sink, thread->watch.thread, clock_now(),
                       pay(pauser, thread, periods), reason);
}

static void count_wait(struct pauser *pauser, const struct thread *thread, struct stack *stack,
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

static void count(struct pauser *pauser, struct thread *thread, struct stack *stack, uint64_t time,
                  uint64_t periods)
{
    uint64_t queued = take_queued(pauser, thread, periods);
    periods -= queued;
    count_wait(pauser, thread, stack, time - periods * pauser->period, queued, WAIT_CPU);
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

/* The thread has stood still from `still_since` until now. */
static void lose_unseen_time(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    uint64_t owed = periods_owed(pauser, thread, now),
             seen = (now - thread->still_since) / pauser->period + 1;
    if (pauser->mode == PAUSER_BLOCKED)
        thread->paid += (owed - MIN(owed, seen)) * pauser->period;
    else if (pauser->mode == PAUSER_WALL)
        lose_to_lateness(pauser, thread, owed - MIN(owed, seen + pauser->max_arrears));
}

static void count_still(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    lose_unseen_time(pauser, thread, now);
    count(pauser, thread, thread->stack, now,
          pay(pauser, thread, periods_owed(pauser, thread, now)));
}

/* `stack` is NULL if none has been found in the kernel. */
static void count_kernel_periods(struct pauser *pauser, struct thread *thread, struct stack *stack)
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

/* Names are set soon after a thread starts, and seldom later. */
static void update_name(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    if (now < thread->name_due)
        return;
    thread->name_due = now + MIN(now - thread->followed_at, NAME_INTERVAL);
    g_autofree char *name = process_thread_name(&thread->watch.thread);
    if (name)
        pauser->plan.sink->thread_named(pauser->plan.sink, thread->watch.thread, name);
}

static struct walk_result unwind(struct pauser *pauser, const struct thread *thread,
                                 struct registers registers)
{
    struct process id = thread->watch.thread;
    /* The kernel's workers, such as io_uring's, are threads of the process with no user side. */
    if (registers.value[REGISTER_PC] == 0 && registers.value[REGISTER_SP] == 0)
        registers.known = 0;
    struct snapshot snapshot = {clock_now(), id.pid, id.tid, registers,
                                live_stack_open(&pauser->live, id)};
    return pauser->plan.sink->unwind(pauser->plan.sink, &snapshot, NULL);
}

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
    g_auto(WalkResult) result = unwind(pauser, thread, (struct registers){0});
    g_autoptr(Stack) stack = stack_new_in_kernel(result.stack);
    update_name(pauser, thread, now);
    count(pauser, thread, stack, now, pay(pauser, thread, periods_owed(pauser, thread, now)));
    count_kernel_periods(pauser, thread, stack);
    return true;
}

static void request_stop(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    if (count_if_kernel_worker(pauser, thread, now))
        return;
    thread->stop = supervisor_ask(pauser->plan.supervisor, thread->watch.thread,
                                  stop_policy_ask(&thread->policy, pauser->tick));
    thread->still_since = now;
    if (thread->stop)
        g_ptr_array_add(pauser->awaited, thread);
}

/* False unless it has stood still until now. */
static bool release(struct pauser *pauser, struct thread *thread)
{
    if (!thread->stop)
        return false;
    g_ptr_array_remove_fast(pauser->awaited, thread);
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
    uint64_t owed = periods_owed(pauser, thread, 0);
    return pauser->mode == PAUSER_CPU &&
           (owed == 0 || place == PLACE_WAITING ||
            (place == PLACE_UNFAIR && owed < pauser->max_arrears / 2));
}

static void count_recent(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    thread->stack = stack_ref(recent_stacks_last(&thread->running));
    lose_unseen_time(pauser, thread, now);
    /*
     * Tasks take short turns, so at any time but its own a stack might fall in the wrong span. But
     * --wall must leave no gaps.
     */
    uint64_t oldest = now - MIN(now, LONGEST_BACKDATING);
    bool keeps_times =
        pauser->mode == PAUSER_CPU && pauser->has_seen_task && thread->running_at >= oldest;
    for (uint64_t left = pay(pauser, thread, periods_owed(pauser, thread, now)); left-- > 0;) {
        uint64_t time = now - left * pauser->period;
        struct stack *stack = keeps_times
                                  ? recent_stacks_next_since(&thread->running, oldest, &time)
                                  : recent_stacks_next(&thread->running);
        count(pauser, thread, stack, time, 1);
    }
}

static void note_wait(struct thread *thread, const struct system_call *call)
{
    if (!system_call_is_restart(call->number) || call->sp != thread->wait_sp)
        thread->wait = wait_cause(thread->watch.thread, call);
    thread->wait_sp = call->sp;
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
        thread->is_still = release(pauser, thread);
        if (place == PLACE_UNFAIR && has_run_lately(pauser, thread) &&
            (pauser->mode == PAUSER_WALL || periods_owed(pauser, thread, now) > FEW_ARREARS))
            count_recent(pauser, thread, now);
        return true;
    }

    struct system_call call = {NO_SYSTEM_CALL};
    if (place == PLACE_WAITING && pauser->mode != PAUSER_CPU) {
        thread_watch_state(&thread->watch, &call);
        note_wait(thread, &call);
    }
    g_auto(WalkResult) result = unwind(pauser, thread, stop.registers);
    thread->is_still = release(pauser, thread);
    stop_policy_charge(&thread->policy, &stop, place, &thread->seen, thread->is_still,
                       result.needs_pause);
    if (!thread->is_still)
        return true;
    thread->stack =
        stop.was_in_kernel ? stack_new_in_kernel(result.stack) : stack_ref(result.stack);
    thread->is_waiting = place == PLACE_WAITING;
    if (place == PLACE_WAITING)
        recent_stacks_clear(&thread->running);
    else
        recent_stacks_add(&thread->running, thread->stack, now);
    pauser->has_seen_task |= thread->stack->task != 0;
    thread->running_at = now;
    thread->running_clock = thread->seen.running;
    update_name(pauser, thread, now);
    count_still(pauser, thread, now);
    if (stop.was_in_kernel || thread->seen.running > thread->kernel_periods_until)
        count_kernel_periods(pauser, thread, stop.was_in_kernel ? thread->stack : NULL);
    return keeps_following(pauser, thread, &result, stop.was_in_kernel);
}

/* False if the thread is given up. */
static bool miss_stop(struct pauser *pauser, struct thread *thread, enum stop_state state)
{
    release(pauser, thread);
    uint64_t owed = periods_owed(pauser, thread, clock_now());
    bool is_refused = state == STOP_REFUSED && !process_thread_has_exited(&thread->watch.thread);
    bool is_overdue = is_refused || (pauser->mode == PAUSER_WALL && owed >= USUAL_ARREARS);
    if (is_overdue && pauser->mode == PAUSER_WALL && thread->was_blocked) {
        g_autoptr(Stack) unknown = stack_new_unknown(OUTCOME_NOT_PAUSED);
        count_wait(pauser, thread, unknown, clock_now(), pay(pauser, thread, owed), thread->wait);
    } else if (is_overdue) {
        label(pauser, thread, owed, OUTCOME_NOT_PAUSED);
    }
    return !is_refused || keeps_following(pauser, thread, NULL, false);
}

/* What it has used since its last sample goes to that, if it is little. */
static void settle(struct pauser *pauser, struct thread *thread)
{
    release(pauser, thread);
    count_kernel_periods(pauser, thread, NULL);
    uint64_t owed = pauser->mode == PAUSER_CPU ? periods_owed(pauser, thread, 0) : 0;
    if (thread->running.added && owed <= FEW_ARREARS)
        count(pauser, thread, recent_stacks_last(&thread->running), thread->running_at,
              pay(pauser, thread, owed));
}

static void collect_stops(struct pauser *pauser)
{
    for (guint i = pauser->awaited->len; i-- > 0;) {
        struct thread *thread = pauser->awaited->pdata[i];
        enum stop_state state = supervisor_state(pauser->plan.supervisor, thread->stop);
        if (state == STOP_ASKED || (state == STOP_HELD ? sample_stopped(pauser, thread)
                                                       : miss_stop(pauser, thread, state)))
            continue;
        settle(pauser, thread);
        g_hash_table_remove(pauser->threads, GINT_TO_POINTER(thread->watch.thread.tid));
    }
}

static bool has_only_resumed(const struct thread *thread, const struct registers *now)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((now->known & REGISTER_BIT(number)) &&
            now->value[number] != thread->registers.value[number])
            return false;
    return thread->registers.known && thread->seen.turns == thread->policy.turns_at_stop + 1;
}

/* False if that takes a stop. */
static bool sample_blocked(struct pauser *pauser, struct thread *thread,
                           const struct system_call *call, uint64_t now)
{
    if (call->pc == 0 && process_thread_has_exited(&thread->watch.thread)) {
        thread->is_still = true;
        return true;
    }
    note_wait(thread, call);
    struct registers registers = registers_from_call(call);
    g_auto(WalkResult) result = unwind(
        pauser, thread, has_only_resumed(thread, &registers) ? thread->registers : registers);

    struct schedule after;
    bool has_moved =
        !thread_watch_schedule(&thread->watch, &after) || schedule_has_run(&thread->seen, &after);
    if ((has_moved || result.lacked_register) && pauser->mode == PAUSER_WALL &&
        system_call_resumes(call))
        return false;
    if (has_moved)
        return true;
    thread->is_still = thread->is_waiting = true;
    thread->still_since = now;
    thread->stack = stack_ref(result.stack);
    recent_stacks_clear(&thread->running);
    update_name(pauser, thread, now);
    count_still(pauser, thread, now);
    return true;
}

static void look_at_changed(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    struct system_call call;
    enum thread_state state = thread_watch_state(&thread->watch, &call);
    thread->is_still = state == THREAD_BLOCKED && pauser->mode == PAUSER_CPU;
    thread->was_blocked = state == THREAD_BLOCKED;
    thread->is_waiting = false;
    thread->idle_ticks = 0;
    stack_replace(&thread->stack, NULL);
    if (state == THREAD_BLOCKED) {
        if (!thread->is_still && !sample_blocked(pauser, thread, &call, now))
            request_stop(pauser, thread, now);
    } else if (pauser->mode == PAUSER_BLOCKED || !may_be_owed(pauser, thread, now)) {
        return;
    } else if (stop_policy_allows(&thread->policy, now) || !thread->running.added) {
        request_stop(pauser, thread, now);
    } else if (pauser->mode == PAUSER_WALL) {
        count(pauser, thread, recent_stacks_last(&thread->running), now,
              pay(pauser, thread, periods_owed(pauser, thread, now)));
    }
}

/* A stop does not end a wait for storage, all of which would go to the place where it stops. */
static void look_at_awaited(struct pauser *pauser, struct thread *thread,
                            const struct schedule *before)
{
    struct system_call call;
    if (thread_watch_state(&thread->watch, &call) != THREAD_BLOCKED ||
        !process_thread_sleeps_deeply(&thread->watch.thread))
        return;
    enum wait_kind kind = wait_cause(thread->watch.thread, &call);
    g_auto(WalkResult) result = unwind(pauser, thread, registers_from_call(&call));
    struct schedule after;
    if (!thread_watch_schedule(&thread->watch, &after) || schedule_has_run(before, &after))
        return;
    uint64_t now = clock_now();
    uint64_t periods = MIN(periods_owed(pauser, thread, now), 1);
    count_wait(pauser, thread, result.stack, now, pay(pauser, thread, periods), kind);
}

/* A thread that calls exec takes the place of the main one, and brings its own clock. */
static void notice_successor(struct pauser *pauser, struct thread *thread,
                             const struct schedule *now)
{
    uint64_t elapsed = pauser->next_tick - thread->looked_at;
    if (now->turns >= thread->seen.turns &&
        now->running - thread->seen.running <= elapsed + CLOCK_STALENESS)
        return;
    thread->seen = *now;
    thread->queued_paid = now->waiting;
    thread->is_still = false;
    if (pauser->mode == PAUSER_CPU)
        thread->paid = now->running;
    release(pauser, thread);
}

/* Gives up on the time that no later stack should stand for. */
static void limit_arrears(struct pauser *pauser, struct thread *thread)
{
    uint64_t owed = periods_owed(pauser, thread, 0);
    if (pauser->was_starved)
        lose_to_lateness(pauser, thread, owed);
    else if (owed > pauser->max_arrears)
        label(pauser, thread, owed - pauser->max_arrears, OUTCOME_NOT_CAUGHT);
}

/* Returns whether to drop the thread. */
static gboolean tick_thread(void *tid, void *value, void *context)
{
    struct pauser *pauser = context;
    struct thread *thread = value;
    if (pauser->mode == PAUSER_CPU && thread->idle_ticks++ > USUAL_ARREARS &&
        !pauser->was_starved && (pauser->ticks + GPOINTER_TO_UINT(tid)) % MAX_IDLE_STRIDE)
        return false;

    struct schedule now;
    if (!thread_watch_schedule(&thread->watch, &now)) {
        settle(pauser, thread);
        if (pauser->client.ended)
            pauser->client.ended(pauser->client.context, thread->watch.thread);
        return true;
    }
    if (thread->watch.thread.tid == thread->watch.thread.pid)
        notice_successor(pauser, thread, &now);
    if (thread->stop) {
        thread->idle_ticks = 0;
        if (pauser->mode == PAUSER_WALL)
            look_at_awaited(pauser, thread, &now);
        return false;
    }
    struct schedule before = thread->seen;
    thread->seen = now;
    if (thread->is_waiting) /* the time from its waking has been counted with the wait */
        thread->queued_paid += now.waiting - before.waiting;
    thread->looked_at = pauser->next_tick - pauser->period;
    if (pauser->mode == PAUSER_CPU)
        limit_arrears(pauser, thread);
    if (pauser->mode == PAUSER_BLOCKED)
        sink_count_unknown(pauser->plan.sink, thread->watch.thread, thread->looked_at,
                           now.waiting / pauser->period - before.waiting / pauser->period,
                           OUTCOME_RUNNABLE);
    if (!thread->is_still || schedule_has_run(&before, &now))
        look_at_changed(pauser, thread, clock_now());
    else if (pauser->mode != PAUSER_CPU && thread->stack)
        count_still(pauser, thread, clock_now());
    return false;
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
        pauser->next_tick = now - now % pauser->period + pauser->period;
        pauser->ticks++;
        guint awaited = pauser->awaited->len;
        g_hash_table_foreach_remove(pauser->threads, tick_thread, pauser);
        if (pauser->awaited->len != awaited)
            supervisor_wake(pauser->plan.supervisor);
    }
    return pauser->next_tick;
}

void pauser_let_go(struct pauser *pauser)
{
    collect_stops(pauser);
    while (pauser_awaits_stops(pauser))
        release(pauser, pauser->awaited->pdata[0]);
}

void pauser_stop(struct pauser *pauser)
{
    pauser_let_go(pauser);
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, pauser->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);
         g_hash_table_iter_remove(&threads))
        settle(pauser, thread);
}
