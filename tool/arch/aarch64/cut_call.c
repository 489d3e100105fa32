#include "arch/aarch64/cut_call.h"

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <unistd.h>

enum {
    PLAIN_SIGNAL_FRAME = 5 << 10 /* without scalable vectors */
};

bool thread_get_registers(struct process thread, struct registers *registers)
{
    struct user_regs_struct user = {0};
    struct iovec set = {&user, sizeof user};
    if (ptrace(PTRACE_GETREGSET, thread.tid, NT_PRSTATUS, &set) != 0)
        return false;
    *registers =
        (struct registers){.known = ALL_REGISTERS, .is_32_bit = set.iov_len != sizeof user};
    memcpy(registers->value, &user, sizeof registers->value);
    return true;
}

bool thread_put_registers(struct process thread, const struct registers *registers)
{
    struct iovec set = {(void *)registers->value, sizeof registers->value};
    return ptrace(PTRACE_SETREGSET, thread.tid, NT_PRSTATUS, &set) == 0;
}

static uint64_t field_of(const char *status, const char *field)
{
    g_autofree char *label = g_strdup_printf("\n%s:", field);
    const char *found = status ? strstr(status, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 16) : 0;
}

uint64_t thread_status(struct process thread, const char *field)
{
    g_autofree char *status = process_file(&thread, "status", NULL);
    return field_of(status, field);
}

/* The kernel still has it, and tells it in what it takes for a stop by seccomp. */
static bool ask_first_argument(struct process thread, uint64_t *argument)
{
    siginfo_t real,
        as_seccomp = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info call = {0};
    if (ptrace(PTRACE_GETSIGINFO, thread.tid, NULL, &real) != 0 ||
        ptrace(PTRACE_SETSIGINFO, thread.tid, NULL, &as_seccomp) != 0)
        return false;
    ptrace(PTRACE_GET_SYSCALL_INFO, thread.tid, sizeof call, &call);
    ptrace(PTRACE_SETSIGINFO, thread.tid, NULL, &real);
    *argument = call.seccomp.args[0];
    return call.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

bool recall_first_argument(struct process thread, const struct registers *registers,
                           uint64_t *argument)
{
    uint64_t result = registers->value[REGISTER_RESULT];
    if (!ask_first_argument(thread, argument))
        return false;
    if (*argument != result)
        return true;
    /* Chance, or a kernel that gives the register as it is now. */
    struct registers other = *registers;
    other.value[REGISTER_RESULT]++;
    bool is_chance = thread_put_registers(thread, &other) && ask_first_argument(thread, argument) &&
                     *argument == result;
    return thread_put_registers(thread, registers) && is_chance;
}

bool take_signal_frame(struct process thread, const struct registers *registers, uint64_t top)
{
    uint64_t start = top - MAX(getauxval(AT_MINSIGSTKSZ), PLAIN_SIGNAL_FRAME);
    g_autofree uint8_t *below = NULL;
    while (start < top && !(below = process_copy(&thread, start, top - start)))
        start = (start | (PAGE_BYTES - 1)) + 1;
    const uint8_t *found =
        below ? memmem(below, top - start, registers->value, sizeof registers->value) : NULL;
    if (found)
        ptrace(PTRACE_POKEDATA, thread.tid,
               start + (found - below) + REGISTER_PC * sizeof(uint64_t), 0);
    return found;
}

bool has_own_filter(struct process thread)
{
    g_autofree char *its = process_file(&thread, "status", NULL);
    if (!field_of(its, "Seccomp"))
        return false;
    g_autofree char *ours = process_file(&(struct process){getpid(), getpid()}, "status", NULL);
    return field_of(its, "Seccomp") != field_of(ours, "Seccomp") ||
           field_of(its, "Seccomp_filters") != field_of(ours, "Seccomp_filters");
}
