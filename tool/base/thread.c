#include "base/thread.h"

#include <sched.h>
#include <signal.h>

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

void thread_be_patient(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

GThreadPool *thread_start_worker(GFunc run, void *context)
{
    sigset_t previous = block_signals();
    GThreadPool *worker = g_thread_pool_new(run, context, 1, TRUE, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return worker;
}
