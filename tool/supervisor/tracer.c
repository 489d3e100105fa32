#include "supervisor/tracer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "supervisor/self_tracing.h"

#define USUAL_STOP_TIME (40 * MICROSECOND)
#define TIME_AFTER_VAIN_WAIT (8 * MILLISECOND)
#define RETRY_INTERVAL (30 * MILLISECOND)

/*
 * Attaching waits for an exec in that process to finish; the exec waits for its other threads to be
 * reaped; and those that we have attached, only we can reap. A timer's signal breaks the circle.
 */
static const struct tracer *attaching;

static void reap_attached(int signal_number G_GNUC_UNUSED)
{
    int saved = errno;
    for (size_t i = 0; i < MAX_STOPS; i++) {
        const struct tracee *tracee = &attaching->tracees[i];
        siginfo_t state = {0};
        if (tracee->state != TRACEE_DETACHED && tracee->thread.tid != tracee->thread.pid &&
            waitid(P_PID, tracee->thread.tid, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
            state.si_pid && state.si_code != CLD_TRAPPED)
            waitpid(tracee->thread.tid, NULL, WNOHANG | __WALL);
    }
    errno = saved;
}

static void set_reaper(bool is_on)
{
    const struct timeval interval = {.tv_usec = is_on ? 20000 : 0};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    sigprocmask(is_on ? SIG_UNBLOCK : SIG_BLOCK, &alarm, NULL);
}

void tracer_init(struct tracer *self, struct stop *stops)
{
    self->stops = stops;
    attaching = self;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = reap_attached, .sa_flags = SA_RESTART},
              NULL);
}

static struct stop *stop_of(const struct tracer *self, const struct tracee *tracee)
{
    return &self->stops[tracee - self->tracees];
}

/* False if the recorder has released it meanwhile. */
static bool answer(struct tracer *self, struct stop *stop, enum stop_state from, enum stop_state to)
{
    self->has_news = true;
    return atomic_compare_exchange_strong(&stop->state, &from, to);
}

static struct tracee *find(struct tracer *self, pid_t tid)
{
    for (size_t i = 0; i < MAX_STOPS; i++)
        if (self->tracees[i].state != TRACEE_DETACHED && self->tracees[i].thread.tid == tid)
            return &self->tracees[i];
    return NULL;
}

/* A thread that was in an exec as we attached has since taken its process's id. */
static bool interrupt(struct tracer *self, struct tracee *tracee)
{
    pid_t pid = tracee->thread.pid;
    if (ptrace(PTRACE_INTERRUPT, tracee->thread.tid, NULL, NULL) == 0)
        return true;
    if (find(self, pid) || ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) != 0)
        return false;
    tracee->thread.tid = pid;
    answer(self, stop_of(self, tracee), STOP_ASKED, STOP_DECLINED);
    return true;
}

static void await_stop(struct tracer *self, struct tracee *tracee)
{
    uint64_t asked_at = stop_of(self, tracee)->interrupted_at;
    tracee->state = TRACEE_INTERRUPTED;
    tracee->deadline = asked_at + RETRY_INTERVAL;
    self->expects_until = asked_at + USUAL_STOP_TIME;
}

/* A thread whose last stop is still being made good is attached already. */
static bool take_over(struct tracer *self, struct tracee *tracee)
{
    struct stop *stop = stop_of(self, tracee);
    struct tracee *earlier = find(self, stop->thread.tid);
    if (!earlier || earlier->state != TRACEE_LEAVING || !earlier->repair.may_block)
        return false;
    *tracee = *earlier;
    earlier->state = TRACEE_DETACHED;
    stop->interrupted_at = clock_now();
    ptrace(PTRACE_INTERRUPT, tracee->thread.tid, NULL, NULL);
    await_stop(self, tracee);
    return true;
}

static void attach(struct tracer *self, struct tracee *tracee)
{
    struct stop *stop = stop_of(self, tracee);
    tracee->thread = stop->thread;
    bool needs_reaper = self->attached > 0;
    if (needs_reaper)
        set_reaper(true);
    bool is_taken = find(self, tracee->thread.tid) || may_trace_itself(tracee->thread);
    bool is_attached = !is_taken && ptrace(PTRACE_SEIZE, tracee->thread.tid, NULL,
                                           PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) == 0;
    bool is_refused = !is_taken && !is_attached && errno != ESRCH;
    if (is_attached)
        repair_begin(&tracee->repair, tracee->thread);
    stop->interrupted_at = clock_now();
    if (is_attached)
        interrupt(self, tracee);
    if (needs_reaper)
        set_reaper(false);
    if (!is_attached) {
        answer(self, stop, STOP_ASKED, is_refused ? STOP_REFUSED : STOP_DECLINED);
        return;
    }
    self->attached++;
    await_stop(self, tracee);
}

static void decline(struct tracer *self, struct stop *stop)
{
    if (stop->state != STOP_RELEASED && !answer(self, stop, STOP_ASKED, STOP_DECLINED))
        answer(self, stop, STOP_HELD, STOP_DECLINED);
}

static void forget(struct tracer *self, struct tracee *tracee)
{
    self->attached--;
    tracee->state = TRACEE_DETACHED;
    decline(self, stop_of(self, tracee));
}

static void release(struct tracer *self, struct tracee *tracee)
{
    /* First, so that nothing read after this is believed. */
    if (tracee->state != TRACEE_LEAVING)
        decline(self, stop_of(self, tracee));
    if (repair_release(&tracee->repair, tracee->thread, tracee->status)) {
        tracee->state = TRACEE_LEAVING;
        tracee->deadline = clock_now() + RETRY_INTERVAL;
        return;
    }
    long signal = WSTOPSIG(tracee->status);
    bool was_to_receive = tracee->status >> 16 == 0 && signal != CALL_STOP;
    ptrace(PTRACE_DETACH, tracee->thread.tid, NULL, was_to_receive ? signal : 0);
    self->attached--;
    tracee->state = TRACEE_DETACHED;
}

static void tend(struct tracer *self, struct tracee *tracee, uint64_t now)
{
    struct stop *stop = stop_of(self, tracee);
    if (tracee->state == TRACEE_DETACHED && stop->state == STOP_ASKED) {
        if (!take_over(self, tracee))
            attach(self, tracee);
    } else if (tracee->state == TRACEE_INTERRUPTED && now >= tracee->deadline) {
        /* An exec ends other threads without a word, and an exited main thread never stops. */
        tracee->deadline = now + RETRY_INTERVAL;
        if (!interrupt(self, tracee) || process_thread_has_exited(&tracee->thread))
            forget(self, tracee);
    } else if (tracee->state == TRACEE_LEAVING && now >= tracee->deadline) {
        tracee->deadline = now + RETRY_INTERVAL;
        if (process_tracer(&tracee->thread) != getpid())
            forget(self, tracee);
    }
}

uint64_t tracer_run(struct tracer *self)
{
    uint64_t now = clock_now();
    for (size_t i = 0; i < MAX_STOPS; i++) {
        struct tracee *tracee = &self->tracees[i];
        if (tracee->state == TRACEE_STOPPED &&
            (self->stops[i].state == STOP_RELEASED || now >= tracee->deadline))
            release(self, tracee);
        if (tracee->state == TRACEE_DETACHED && self->stops[i].state == STOP_RELEASED)
            self->stops[i].state = STOP_FREE;
    }
    for (size_t i = 0; i < MAX_STOPS; i++)
        tend(self, &self->tracees[i], now);
    return self->attached ? now + RETRY_INTERVAL / 3 : NEVER;
}

static void take_exec(struct tracer *self, pid_t pid)
{
    unsigned long former = 0;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);
    for (struct tracee *tracee; (tracee = find(self, (pid_t)former) ?: find(self, pid));)
        forget(self, tracee);
    repair_exec(pid);
    ptrace(PTRACE_DETACH, pid, NULL, NULL);
}

bool tracer_take(struct tracer *self, pid_t tid, int status)
{
    struct tracee *tracee = find(self, tid);
    int event = status >> 16;
    if (WIFCONTINUED(status))
        return false;
    if (event == PTRACE_EVENT_EXEC) {
        take_exec(self, tid);
        return true;
    }
    if (!tracee || !WIFSTOPPED(status)) {
        if (tracee)
            forget(self, tracee);
        return false;
    }
    struct stop *stop = stop_of(self, tracee);
    tracee->status = status;
    if (tracee->state != TRACEE_LEAVING) {
        stop->held_at = clock_now();
        tracee->state = TRACEE_STOPPED;
        tracee->deadline = stop->held_at + stop->patience;
        self->expects_until = 0;
        if (repair_stop(&tracee->repair, tracee->thread, stop) &&
            answer(self, stop, STOP_ASKED, STOP_HELD))
            return true;
    }
    release(self, tracee);
    if (tracee->state == TRACEE_DETACHED && stop->state == STOP_RELEASED)
        stop->state = STOP_FREE;
    return true;
}

/*
 * A thread on another CPU stops within microseconds, and would then wait far longer for us to wake.
 * One that shares ours cannot. So after waiting in vain, we do not wait for a while.
 */
bool tracer_expects_stop(struct tracer *self)
{
    uint64_t now = self->expects_until ? clock_now() : 0;
    if (now < self->expects_until && now >= self->expects_from)
        return true;
    if (self->expects_until && now >= self->expects_from)
        self->expects_from = now + TIME_AFTER_VAIN_WAIT;
    self->expects_until = 0;
    return false;
}

bool tracer_is_repairing(const struct tracer *self)
{
    for (size_t i = 0; i < MAX_STOPS; i++)
        if (self->tracees[i].state != TRACEE_DETACHED && self->tracees[i].repair.step)
            return true;
    return false;
}

void tracer_release_all(struct tracer *self)
{
    for (size_t i = 0; i < MAX_STOPS; i++)
        self->stops[i].state = STOP_RELEASED;
}
