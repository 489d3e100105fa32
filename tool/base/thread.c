#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    HEAD_START = 15 /* in steps of niceness, which gives the share of 28 ordinary threads */
};

static int usual_niceness;

__attribute__((constructor)) static void note_niceness(void)
{
    usual_niceness = getpriority(PRIO_PROCESS, 0);
}

/* A new thread inherits the mask. Returns the one to restore. */
static sigset_t block_signals(void)
{
    sigset_t all, previous;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    return previous;
}

GThread *thread_start(const char *name, GThreadFunc run, void *context)
{
    sigset_t previous = block_signals();
    GThread *thread = g_thread_new(name, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return thread;
}

bool thread_start_detached(const char *name, GThreadFunc run, void *context)
{
    sigset_t previous = block_signals();
    GThread *thread = g_thread_try_new(name, run, context, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!thread) {
        errno = EAGAIN;
        return false;
    }
    g_thread_unref(thread);
    return true;
}

void thread_be_fair(void)
{
    setpriority(PRIO_PROCESS, 0, usual_niceness);
}

void thread_be_patient(void)
{
    thread_be_fair();
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

/*
 * Since Linux 6.12, a thread that asks for short turns gets a busy CPU sooner, though no more of
 * it. A paused thread waits for us, so that is worth asking for. Older kernels ignore it.
 */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes;
    enum {
        RESET_ON_FORK = 1
    };
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.flags = RESET_ON_FORK;
    attributes.runtime = 200 * MICROSECOND;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void thread_be_prompt(void)
{
    prctl(PR_SET_TIMERSLACK, MICROSECOND);
    ask_for_short_turns();
    /* One share among hundreds of busy threads is too little to keep up with them. */
    setpriority(PRIO_PROCESS, 0, usual_niceness - HEAD_START);
}

GThreadPool *thread_start_worker(GFunc run, void *context)
{
    sigset_t previous = block_signals();
    GThreadPool *worker = g_thread_pool_new(run, context, 1, TRUE, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return worker;
}
