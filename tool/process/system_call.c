#include "process/system_call.h"

#include <sys/syscall.h>

/* Newer architectures have only these calls' successors. */
#ifndef SYS_open
#define SYS_access SYS_faccessat
#define SYS_creat SYS_openat
#define SYS_epoll_wait SYS_epoll_pwait
#define SYS_lstat SYS_newfstatat
#define SYS_mkdir SYS_mkdirat
#define SYS_open SYS_openat
#define SYS_pause SYS_rt_sigsuspend
#define SYS_poll SYS_ppoll
#define SYS_readlink SYS_readlinkat
#define SYS_rename SYS_renameat
#define SYS_rmdir SYS_unlinkat
#define SYS_select SYS_pselect6
#define SYS_stat SYS_newfstatat
#define SYS_unlink SYS_unlinkat
#define SYS_vfork SYS_clone
#endif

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
    if (call->number == SYS_epoll_wait || call->number == SYS_epoll_pwait) /* NOLINT: may be one */
        return (int)call->arguments[3] < 0;
    if (call->number == SYS_epoll_pwait2)
        return call->arguments[3] == 0;
    if (call->number == SYS_rt_sigtimedwait)
        return call->arguments[2] == 0;
    return keeps_its_deadline(call->number);
}

#define CALLS(...)                  \
    (const long[])                  \
    {                               \
        __VA_ARGS__, NO_SYSTEM_CALL \
    }

static const struct {
    struct call_meaning meaning;
    const long *numbers;
} meanings[] = {
    {{WAIT_LOCK},
     CALLS(SYS_futex, SYS_futex_waitv, SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop)},
    {{WAIT_SLEEP}, CALLS(SYS_nanosleep, SYS_clock_nanosleep)},
    {{WAIT_POLL}, CALLS(SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2)},
    {{WAIT_CHILD}, CALLS(SYS_wait4, SYS_waitid, SYS_vfork)},
    {{WAIT_SIGNAL}, CALLS(SYS_pause, SYS_rt_sigsuspend, SYS_rt_sigtimedwait)},
    {{WAIT_NETWORK},
     CALLS(SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
           SYS_sendto, SYS_sendmsg, SYS_sendmmsg)},
    {{WAIT_FILE},
     CALLS(SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_msync, SYS_sync_file_range,
           SYS_fallocate, SYS_copy_file_range, SYS_getdents64, SYS_ftruncate)},
    {{.clue = CLUE_DESCRIPTOR},
     CALLS(SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv,
           SYS_pwritev, SYS_preadv2, SYS_pwritev2)},
    {{.clue = CLUE_POLL_LIST}, CALLS(SYS_poll, SYS_ppoll)},
    {{.clue = CLUE_SELECT_SETS}, CALLS(SYS_select, SYS_pselect6)},
    {{WAIT_FILE, CLUE_DEPTH},
     CALLS(SYS_open, SYS_openat, SYS_openat2, SYS_creat, SYS_stat, SYS_lstat, SYS_fstat,
           SYS_newfstatat, SYS_statx, SYS_access, SYS_readlink, SYS_unlink, SYS_unlinkat,
           SYS_rename, SYS_renameat, SYS_renameat2, SYS_mkdir, SYS_mkdirat, SYS_rmdir)},
};

struct call_meaning system_call_meaning(long number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        for (const long *each = meanings[i].numbers; *each != NO_SYSTEM_CALL; each++)
            if (*each == number)
                return meanings[i].meaning;
    return (struct call_meaning){WAIT_OTHER};
}

bool system_call_is_restart(long number)
{
    return number == SYS_restart_syscall;
}
