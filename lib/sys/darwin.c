#include "sys/darwin.h"

#include <pthread.h>
#include <sys/ioctl.h>

#include "sys/posix.h"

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
