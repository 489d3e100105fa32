#include "sys/thread.h"

#include <libproc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "sys/clock.h"
#include "sys/compiler.h"
#include "sys/posix.h"

#define LONGEST_NAP (10 * USP_MILLISECOND)

void usp_sys_thread_name(char *name, size_t size)
{
    name[0] = '\0';
    pthread_getname_np(pthread_self(), name, size);
}

void usp_sys_process_name(char *name, size_t size)
{
    strlcpy(name, getprogname() ?: "", size);
}

/* What compilers call for C++'s thread_local. No header declares it. */
void _tlv_atexit(void (*function)(void *), void *argument);

/* Thread-local data is freed by an older key than ours, so it would be gone before our turn. */
bool usp_sys_at_thread_exit(USP_UNUSED pthread_key_t key, void (*destructor)(void *))
{
    _tlv_atexit(destructor, NULL);
    return true;
}

void usp_worker_take_name(const char *name)
{
    pthread_setname_np(name);
}

/*
 * There is no public futex before macOS 14.4, and a condition's lock would not survive a fork. So
 * the worker takes short naps, and wakes by itself.
 */
void usp_worker_wake(USP_UNUSED struct usp_worker *worker)
{
}

bool usp_worker_sleep(struct usp_worker *worker, uint64_t nanoseconds)
{
    while (nanoseconds > 0 && !atomic_load(&worker->stopping)) {
        uint64_t nap = nanoseconds < LONGEST_NAP ? nanoseconds : LONGEST_NAP;
        USP_SYSCALL(nanosleep, &(struct timespec){.tv_nsec = nap}, NULL);
        nanoseconds -= nap;
    }
    return !atomic_load(&worker->stopping);
}

bool usp_sys_is_only_thread(void)
{
    struct proc_taskinfo task;
    return proc_pidinfo(getpid(), PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task &&
           task.pti_threadnum == 1;
}

bool usp_worker_is_alone(void)
{
    return usp_sys_is_only_thread();
}
