#include "capture/registers.h"

#include <errno.h>
#include <glib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* The kernel's own: restart, unless a signal handler runs first, in which case fail with EINTR. */
enum {
    ERESTARTNOHAND = 514
};

enum {
    CODE_SEGMENT_64_BIT = 0x33
};

/* ax, bx, cx, dx, si, di, bp, sp and ip are bits 0 to 8; r8 to r15 are bits 16 to 23. */
const uint64_t perf_register_mask = 0xff01ff;

struct registers registers_from_perf(const uint64_t *values)
{
    static const uint8_t order[REGISTER_COUNT] = {
        X86_RAX, X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_RBP, X86_RSP, X86_RIP,
        X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15};
    struct registers registers = {.known = ALL_REGISTERS};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers.value[order[i]] = values[i];
    return registers;
}

struct registers registers_from_call(const struct system_call *call)
{
    static const uint8_t order[SYSTEM_CALL_ARGUMENTS] = {X86_RDI, X86_RSI, X86_RDX,
                                                         X86_R10, X86_R8,  X86_R9};
    struct registers registers = {.value = {[REGISTER_SP] = call->sp, [REGISTER_PC] = call->pc},
                                  .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
    for (size_t i = 0; call->number != NO_SYSTEM_CALL && i < SYSTEM_CALL_ARGUMENTS; i++) {
        registers.value[order[i]] = call->arguments[i];
        registers.known |= REGISTER_BIT(order[i]);
    }
    return registers;
}

bool registers_from_stop(pid_t tid, struct registers *registers, long *system_call)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &user) != 0)
        return false;
    *system_call = (long)user.orig_rax;
    /* close() has given up its descriptor even when it fails, so it must not run twice. */
    if (*system_call >= 0 && (long)user.rax == -EINTR && *system_call != SYS_close)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), (long)-ERESTARTNOHAND);

    *registers = (struct registers){
        .value = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp,
                  user.r8, user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15,
                  user.rip},
        .known = ALL_REGISTERS,
        .is_32_bit = user.cs != CODE_SEGMENT_64_BIT,
    };
    return true;
}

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
