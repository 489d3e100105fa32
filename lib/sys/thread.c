#include "sys/thread.h"

#include <signal.h>

#include "sys/manners.h"

static void *worker_main(void *argument)
{
    struct usp_worker *worker = argument;
    usp_worker_take_name("unspool");
    worker->run(worker);
    return NULL;
}

int usp_worker_start(struct usp_worker *worker, void (*run)(struct usp_worker *worker))
{
    USP_KEEP_ERRNO;
    sigset_t all, before;
    worker->run = run;
    atomic_store(&worker->stopping, false);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&worker->thread, NULL, worker_main, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

void usp_worker_stop(struct usp_worker *worker)
{
    atomic_store(&worker->stopping, true);
    usp_worker_wake(worker);
    if (pthread_equal(worker->thread, pthread_self()))
        return;
    USP_DEFER_CANCELLATION;
    pthread_join(worker->thread, NULL);
}
