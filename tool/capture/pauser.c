/*
 * At each tick, a thread is in one of three states:
 *
 *   still     It has not run since it was last seen off the CPU, so its stack is as it was.
 *   blocked   /proc gives its sp and pc, and its stack can be read without touching it. That
 *             matters, because stopping a thread in epoll_wait() and its like restarts the timeout.
 *   runnable  It is asked to stop, and is sampled when it has. That takes until it next has a CPU,
 *             so stops are awaited without blocking.
 *
 * Ticks come late and threads come and go between them, so samples are not counted by ticks. Each
 * thread is owed a sample for each period on its clock, and is paid when its stack is next known.
 */
#include "capture/pauser.h"

#include "base/clock.h"
#include "capture/thread_watch.h"
#include "capture/tracee.h"
#include "process/live_stack.h"

#define NAME_INTERVAL (100 * MILLISECOND)
#define CLOCK_STALENESS (50 * MILLISECOND) /* a running thread's is updated now and then */
#define LONGEST_DELAY (100 * MILLISECOND)  /* of a tick, past which later stacks say too little */
#define USUAL_STOP_TIME (50 * MICROSECOND)
#define LAST_STOP_TIMEOUT (5 * SECOND)

enum {
    MAX_ARREARS = 32, /* periods paid to one stack that was not seen to last that long */
    TICKS_AFTER_VAIN_WAIT = 8,
    MAX_IDLE_STRIDE = 8, /* ticks between looks at a sleeping thread, in CPU mode */
};

struct thread {
    struct thread_watch watch;
    struct schedule seen;
    uint64_t paid;      /* on its clock: CPU time, or the time of day */
    uint64_t clock_lag; /* of its CPU time behind the time of day, when it was last released */

    bool is_still;
    struct stack *stack; /* while it is still; NULL if that is not known */
    uint64_t still_since;
    unsigned idle_ticks;

    /* From its last stop. They hold if it has only gone back into the same blocking call. */
    struct registers registers;
    uint64_t turns_at_stop;

    uint64_t followed_at, looked_at, name_due;
};

struct pauser {
    struct capture_plan plan;
    enum pauser_mode mode;
    struct pauser_client client;
    uint64_t period, next_tick, ticks, awaits_from_tick, count;
    bool was_starved;    /* before this tick */
    GHashTable *threads; /* by tid */
    GHashTable *awaited; /* the tids of those asked to stop */
    struct live_stack live;
};

static void free_thread(void *thread)
{
    thread_watch_close(&((struct thread *)thread)->watch);
    stack_replace(&((struct thread *)thread)->stack, NULL);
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
    pauser->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    pauser->awaited = g_hash_table_new(NULL, NULL);
    return pauser;
}

void pauser_free(struct pauser *pauser)
{
    g_hash_table_unref(pauser->threads);
    g_hash_table_unref(pauser->awaited);
    g_free(pauser);
}

bool pauser_awaits_stops(const struct pauser *pauser)
{
    return g_hash_table_size(pauser->awaited) > 0;
}

bool pauser_was_starved(const struct pauser *pauser)
{
    return pauser->was_starved;
}

uint64_t pauser_count(const struct pauser *pauser)
{
    return pauser->count;
}

bool pauser_follow(struct pauser *pauser, struct process id, bool is_new)
{
    g_autofree struct thread *thread = g_new0(struct thread, 1);
    if (g_hash_table_contains(pauser->threads, GINT_TO_POINTER(id.tid)) ||
        !thread_watch_open(&thread->watch, id))
        return false;
    thread_watch_schedule(&thread->watch, &thread->seen);
    uint64_t now = thread->followed_at = thread->looked_at = clock_now();
    if (pauser->mode != PAUSER_CPU)
        thread->paid = now - now % pauser->period;
    else /* A random phase gives a thread that runs for half a period half a chance of a sample. */
        thread->paid = (is_new ? 0 : thread->seen.running) -
                       (uint64_t)g_random_int_range(0, (gint32)pauser->period);
    g_hash_table_insert(pauser->threads, GINT_TO_POINTER(id.tid), g_steal_pointer(&thread));
    return true;
}

static uint64_t periods_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now)
{
    return ((pauser->mode == PAUSER_CPU ? thread->seen.running : now) - thread->paid) /
           pauser->period;
}

/* A running thread's clock is read only at a stop, but cannot have gained on the time of day. */
static bool may_be_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now)
{
    return pauser->mode != PAUSER_CPU || now - thread->clock_lag - thread->paid >= pauser->period;
}

static void write_off(struct pauser *pauser, struct thread *thread, uint64_t periods,
                      const char *reason)
{
    thread->paid += periods * pauser->period;
    if (!periods || !reason)
        return;
    pauser->count += periods;
    pauser->plan.sink->lost(pauser->plan.sink, reason, periods);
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

/* Counts the thread's stack, which has been the same from `still_since` until now. */
static void pay(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    uint64_t owed = periods_owed(pauser, thread, now),
             seen = (now - thread->still_since) / pauser->period + 1;
    uint64_t count = MIN(owed, seen + (pauser->mode == PAUSER_BLOCKED ? 0 : MAX_ARREARS));
    if (pauser->mode != PAUSER_CPU)
        write_off(pauser, thread, owed - count,
                  pauser->mode == PAUSER_WALL ? LOST_BY_LATENESS : NULL);
    thread->paid += count * pauser->period;
    pauser->count += count;

    if (count > 0)
        pauser->plan.sink->count(
            pauser->plan.sink,
            &(struct sample){pauser->mode == PAUSER_CPU ? SAMPLE_RUNNING : SAMPLE_WAITING, now,
                             thread->watch.thread, thread->stack, count, UNKNOWN_CPU});
}

static struct verdict unwind(struct pauser *pauser, const struct thread *thread,
                             struct registers registers)
{
    struct process id = thread->watch.thread;
    /* The kernel's workers, such as io_uring's, are threads of the process with no user side. */
    if (registers.value[REGISTER_PC] == 0 && registers.value[REGISTER_SP] == 0)
        registers.known = 0;
    struct snapshot snapshot = {clock_now(), id.pid, id.tid, registers,
                                live_stack_open(&pauser->live, id)};
    return pauser->plan.sink->unwind(pauser->plan.sink, &snapshot);
}

static bool keeps_following(struct pauser *pauser, const struct thread *thread,
                            const struct verdict *verdict)
{
    return !pauser->client.stopped ||
           pauser->client.stopped(pauser->client.context, thread->watch.thread.tid, verdict);
}

/* False if the thread is given up. */
static bool request_stop(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    pid_t tid = thread->watch.thread.tid;
    if (tracee_interrupt(thread->watch.thread, pauser->awaited)) {
        thread->still_since = clock_now();
        g_hash_table_add(pauser->awaited, GINT_TO_POINTER(tid));
        return true;
    }
    if (process_thread_has_exited(&thread->watch.thread))
        return true;
    write_off(pauser, thread, periods_owed(pauser, thread, now), "thread could not be paused");
    return keeps_following(pauser, thread, NULL);
}

static void release(struct thread *thread, const siginfo_t *stop)
{
    tracee_release(stop);
    thread->clock_lag = clock_now() - thread->seen.running;
}

/* False if the thread is given up. */
static bool sample_stopped(struct pauser *pauser, struct thread *thread, const siginfo_t *stop)
{
    struct schedule asked = thread->seen;
    long call;
    if (!registers_from_stop(stop->si_pid, &thread->registers, &call) ||
        !thread_watch_schedule(&thread->watch, &thread->seen)) {
        tracee_release(stop);
        return true;
    }
    thread->turns_at_stop = thread->seen.turns;
    thread->is_still = true;
    thread->idle_ticks = 0;
    stack_replace(&thread->stack, NULL);

    /* One that had only just been woken has not been using the CPU here. */
    bool was_waking = thread->seen.turns != asked.turns && system_call_waits(call);
    uint64_t now = clock_now();
    if (pauser->mode == PAUSER_CPU && (was_waking || periods_owed(pauser, thread, now) == 0)) {
        release(thread, stop);
        return true;
    }
    struct verdict verdict = unwind(pauser, thread, thread->registers);
    release(thread, stop);
    thread->stack = pauser->plan.sink->keep_stack(pauser->plan.sink, NULL);
    update_name(pauser, thread, now);
    pay(pauser, thread, now);
    return keeps_following(pauser, thread, &verdict);
}

static void collect_stops(struct pauser *pauser)
{
    siginfo_t stop;
    while (command_reap(pauser->plan.command, &stop)) {
        void *key = GINT_TO_POINTER(stop.si_pid);
        struct thread *thread = g_hash_table_remove(pauser->awaited, key)
                                    ? g_hash_table_lookup(pauser->threads, key)
                                    : NULL;
        if (!thread) /* it has called exec, and taken its process's id */
            tracee_release(&stop);
        else if (!sample_stopped(pauser, thread, &stop))
            g_hash_table_remove(pauser->threads, key);
    }
}

static bool has_only_resumed(const struct thread *thread, const struct registers *now)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((now->known & REGISTER_BIT(number)) &&
            now->value[number] != thread->registers.value[number])
            return false;
    return thread->registers.known && thread->seen.turns == thread->turns_at_stop + 1;
}

/* False if that takes a stop. */
static bool sample_blocked(struct pauser *pauser, struct thread *thread,
                           const struct system_call *call, uint64_t now)
{
    if (call->pc == 0 && process_thread_has_exited(&thread->watch.thread)) {
        thread->is_still = true;
        return true;
    }
    struct registers registers = registers_from_call(call);
    struct verdict verdict = unwind(
        pauser, thread, has_only_resumed(thread, &registers) ? thread->registers : registers);

    struct schedule after;
    bool has_moved =
        !thread_watch_schedule(&thread->watch, &after) || schedule_has_run(&thread->seen, &after);
    if ((has_moved || verdict.lacked_register) && pauser->mode == PAUSER_WALL &&
        system_call_resumes(call))
        return false;
    if (has_moved)
        return true;
    thread->is_still = true;
    thread->still_since = now;
    thread->stack = pauser->plan.sink->keep_stack(pauser->plan.sink, NULL);
    update_name(pauser, thread, now);
    pay(pauser, thread, now);
    return true;
}

/* False if the thread is given up. */
static bool look_at_changed(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    struct system_call call;
    enum activity activity = thread_watch_activity(&thread->watch, &call);
    thread->is_still = false;
    thread->idle_ticks = 0;
    stack_replace(&thread->stack, NULL);
    if (activity == ACTIVITY_BLOCKED && pauser->mode == PAUSER_CPU) {
        thread->is_still = true;
        return true;
    }
    if (activity == ACTIVITY_BLOCKED && sample_blocked(pauser, thread, &call, now))
        return true;
    return pauser->mode == PAUSER_BLOCKED || !may_be_owed(pauser, thread, now) ||
           request_stop(pauser, thread, now);
}

static void settle_account(struct pauser *pauser, struct thread *thread)
{
    if (pauser->mode == PAUSER_CPU)
        write_off(pauser, thread, periods_owed(pauser, thread, 0), "not caught running");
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
    thread->is_still = false;
    if (pauser->mode == PAUSER_CPU)
        thread->paid = now->running;
    g_hash_table_remove(pauser->awaited, GINT_TO_POINTER(thread->watch.thread.tid));
}

/* Returns whether to drop the thread. */
static gboolean tick_thread(void *tid, void *value, void *context)
{
    struct pauser *pauser = context;
    struct thread *thread = value;
    if (pauser->mode == PAUSER_CPU && thread->idle_ticks++ > MAX_ARREARS && !pauser->was_starved &&
        (pauser->ticks + GPOINTER_TO_UINT(tid)) % MAX_IDLE_STRIDE)
        return false;

    struct schedule now;
    if (!thread_watch_schedule(&thread->watch, &now)) {
        g_hash_table_remove(pauser->awaited, tid);
        settle_account(pauser, thread);
        if (pauser->client.ended)
            pauser->client.ended(pauser->client.context, thread->watch.thread);
        return true;
    }
    if (thread->watch.thread.tid == thread->watch.thread.pid)
        notice_successor(pauser, thread, &now);
    if (g_hash_table_contains(pauser->awaited, tid)) {
        if (pauser->ticks % MAX_ARREARS == 0) /* in case an exec has lost the request */
            tracee_interrupt(thread->watch.thread, pauser->awaited);
        return false;
    }
    struct schedule before = thread->seen;
    thread->seen = now;
    if (pauser->mode == PAUSER_CPU && pauser->was_starved)
        write_off(pauser, thread, periods_owed(pauser, thread, 0), LOST_BY_LATENESS);
    thread->looked_at = pauser->next_tick - pauser->period;
    uint64_t waited = now.waiting / pauser->period - before.waiting / pauser->period;
    if (pauser->mode == PAUSER_BLOCKED && waited > 0)
        pauser->plan.sink->lost(pauser->plan.sink, "waiting for a CPU", waited);
    if (!thread->is_still || schedule_has_run(&before, &now))
        return !look_at_changed(pauser, thread, clock_now());
    if (pauser->mode != PAUSER_CPU && thread->stack)
        pay(pauser, thread, clock_now());
    return false;
}

/*
 * A thread on another CPU stops within microseconds, and would then wait far longer for us to wake.
 * One that shares ours cannot, and spending or yielding our turn would let the scheduler choose
 * where it is next sampled. So after waiting in vain, we do not wait for a while.
 */
static void await_stops_briefly(struct pauser *pauser)
{
    collect_stops(pauser);
    if (pauser->ticks < pauser->awaits_from_tick)
        return;
    uint64_t deadline = clock_now() + MIN(USUAL_STOP_TIME, pauser->period / 8);
    while (pauser_awaits_stops(pauser) && clock_now() < deadline)
        collect_stops(pauser);
    if (pauser_awaits_stops(pauser))
        pauser->awaits_from_tick = pauser->ticks + TICKS_AFTER_VAIN_WAIT;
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
            pauser->next_tick &&
            now - pauser->next_tick > MAX(LONGEST_DELAY, MAX_ARREARS * pauser->period);
        pauser->next_tick = now - now % pauser->period + pauser->period;
        pauser->ticks++;
        g_hash_table_foreach_remove(pauser->threads, tick_thread, pauser);
        await_stops_briefly(pauser);
    }
    return pauser->next_tick;
}

static gboolean will_never_stop(void *tid, void *unused G_GNUC_UNUSED, void *pauser)
{
    const struct thread *thread = g_hash_table_lookup(((struct pauser *)pauser)->threads, tid);
    return process_thread_has_exited(&thread->watch.thread);
}

void pauser_let_go(struct pauser *pauser)
{
    /* A request cannot be withdrawn, and a thread that stopped after we left would stay so. */
    uint64_t deadline = clock_now() + LAST_STOP_TIMEOUT;
    while (pauser_awaits_stops(pauser) && clock_now() < deadline) {
        g_usleep(100);
        g_hash_table_foreach_remove(pauser->awaited, will_never_stop, pauser);
        collect_stops(pauser);
    }
}

void pauser_stop(struct pauser *pauser)
{
    pauser_let_go(pauser);
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, pauser->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        settle_account(pauser, thread);
}
