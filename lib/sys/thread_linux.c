#include "sys/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "sys/clock.h"
#include "sys/linux.h"
#include "sys/posix.h"

void usp_sys_thread_name(char *name, size_t size)
{
    memset(name, 0, size);
    USP_SYSCALL(prctl, PR_GET_NAME, name);
}

void usp_sys_process_name(char *name, size_t size)
{
    usp_sys_read_text("/proc/self/comm", name, size);
    name[strcspn(name, "\n")] = '\0';
}

bool usp_sys_at_thread_exit(pthread_key_t key, void (*destructor)(void *))
{
    return pthread_setspecific(key, (void *)destructor) == 0; /* any value but NULL */
}

void usp_worker_take_name(const char *name)
{
    USP_SYSCALL(prctl, PR_SET_NAME, name);
}

void usp_worker_wake(struct usp_worker *worker)
{
    usp_sys_futex_wake_one(&worker->stopping);
}

bool usp_worker_sleep(struct usp_worker *worker, uint64_t nanoseconds)
{
    struct timespec timeout = {nanoseconds / USP_SECOND, nanoseconds % USP_SECOND};
    usp_sys_futex_wait(&worker->stopping, false, &timeout);
    return !atomic_load(&worker->stopping);
}

/* Returns 0 unless the main thread is in one of these states. */
static long count_threads(const char *states)
{
    enum {
        STATE_FIELD = 3,
        THREAD_COUNT_FIELD = 20
    };
    char status[512];
    usp_sys_read_text("/proc/self/stat", status, sizeof status);
    const char *field = strrchr(status, ')');
    if (!field || field[1] != ' ' || !strchr(states, field[2]))
        return 0;
    for (int i = STATE_FIELD; field && i <= THREAD_COUNT_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) : 0;
}

bool usp_sys_is_only_thread(void)
{
    return count_threads("R") == 1;
}

/* A main thread that has exited stays a zombie, and still counts as a thread. */
bool usp_worker_is_alone(void)
{
    return count_threads("Z") == 2;
}
