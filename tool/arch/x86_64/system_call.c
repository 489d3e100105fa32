#include "process/system_call.h"

#include <sys/syscall.h>

/* The kernel restarts these itself, with what is left of their timeout. */
static bool keeps_its_deadline(long number)
{
    static const long numbers[] = {SYS_futex,           SYS_nanosleep, SYS_clock_nanosleep,
                                   SYS_restart_syscall, SYS_poll,      SYS_ppoll,
                                   SYS_select,          SYS_pselect6,  SYS_wait4,
                                   SYS_waitid,          SYS_pause,     SYS_rt_sigsuspend};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (number == numbers[i])
            return true;
    return false;
}

bool system_call_waits(long number)
{
    return keeps_its_deadline(number) || number == SYS_epoll_wait || number == SYS_epoll_pwait ||
           number == SYS_epoll_pwait2 || number == SYS_rt_sigtimedwait || number == SYS_accept ||
           number == SYS_accept4;
}

bool system_call_resumes(const struct system_call *call)
{
    /* These start their timeout afresh, which is harmless only if they have none. */
    if (call->number == SYS_epoll_wait || call->number == SYS_epoll_pwait)
        return (int)call->arguments[3] < 0;
    if (call->number == SYS_epoll_pwait2)
        return call->arguments[3] == 0;
    if (call->number == SYS_rt_sigtimedwait)
        return call->arguments[2] == 0;
    return keeps_its_deadline(call->number);
}
