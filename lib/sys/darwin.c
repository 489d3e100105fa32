#include "sys/darwin.h"

#include <os/lock.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "sys/posix.h"
#include "sys/sys.h"

int usp_sys_control(int fd, unsigned long request, uintptr_t argument)
{
    return USP_SYSCALL(ioctl, fd, request, argument);
}

uint64_t usp_sys_tid(void)
{
    uint64_t tid = 0;
    pthread_threadid_np(NULL, &tid);
    return tid;
}

_Static_assert(sizeof(os_unfair_lock) == sizeof(struct usp_lock), "it is one word, free when zero");

void usp_lock_take(struct usp_lock *lock)
{
    os_unfair_lock_lock((os_unfair_lock *)lock);
}

bool usp_lock_try(struct usp_lock *lock)
{
    return os_unfair_lock_trylock((os_unfair_lock *)lock);
}

void usp_lock_release(struct usp_lock *lock)
{
    os_unfair_lock_unlock((os_unfair_lock *)lock);
}
