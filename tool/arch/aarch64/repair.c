/*
 * Before it lets a tracer look, this kernel forgets that the thread was in a system call, and has
 * wound it back if the call is to be restarted. The result has replaced the first argument. So a
 * call is known by the instruction before the pc, and a restart that we want is ours to arrange.
 *
 * No register is free for a jump back from the stub. Its frame is therefore one like a signal's,
 * and it leaves by rt_sigreturn.
 */
#include "supervisor/repair.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include "arch/aarch64/decoder.h"
#include "supervisor/remainder.h"

enum {
    STUB_ROOM = 2 * sizeof(Elf64_Shdr),
    VECTORS_MAGIC = 0x46508001,
    SHADOW_STACK_NOTE = 0x410,
    INVALID_STACK_FLAGS = 3, /* which leave the thread's alternate stack as it is */
    LARGEST_SIGNAL_FRAME = 16 << 10,
};

struct stub_frame {
    /* In place of the siginfo. */
    uint64_t first_argument;
    int64_t number, first_size;
    uint64_t then[2], unused[11];

    uint64_t flags, link, stack_start, stack_flags, stack_size, mask, padding[16], fault_address;
    struct user_regs_struct user; /* the result adds up in x0 */
    uint64_t alignment;
    uint32_t magic, size, status, control;
    uint8_t vectors[32][16];
    uint64_t end[2];

    uint64_t own_first_argument; /* of the program's call */
    struct remainder_data data;
};

/*
 * Position-independent, and data here. A cut recvmmsg() leaves ERESTARTSYS for the next call. The
 * labels are hidden, since a local one gets a wrong entry in the GOT.
 */
extern G_GNUC_INTERNAL const uint8_t stub_start[], stub_called[], stub_end[];
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "stub_start:  ldp x0, x8, [sp]\n"
        "             svc #0\n"
        "stub_called: cmn x0, #512\n"
        "             b.eq stub_start\n"
        "             cmp x0, #0\n"
        "             b.le 1f\n"
        "             ldr x9, [sp, #312]\n"
        "             add x9, x9, x0\n"
        "             str x9, [sp, #312]\n"
        "             ldr x9, [sp, #16]\n"
        "             cmp x0, x9\n"
        "             b.ne 1f\n"
        "             mov x9, #-1\n"
        "             str x9, [sp, #16]\n"
        "             ldp x1, x2, [sp, #24]\n"
        "             b stub_start\n"
        "1:           mov x8, #139\n"
        "             svc #0\n"
        "             udf #0\n"
        "stub_end:\n"
        ".popsection");
G_STATIC_ASSERT(offsetof(struct stub_frame, user) == 312 &&
                offsetof(struct stub_frame, magic) == 592 && SYS_rt_sigreturn == 139);

static bool get_set(pid_t tid, long note, void *bytes, size_t size)
{
    struct iovec set = {bytes, size};
    return ptrace(PTRACE_GETREGSET, tid, note, &set) == 0 && set.iov_len == size;
}

static bool put_set(pid_t tid, long note, void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, note, &(struct iovec){bytes, size}) == 0;
}

/* After the image or, if that fills its last page, over the headers of sections that nobody uses.
 */
static uint64_t stub_offset(void)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint64_t end = vdso ? vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr) : 0;
    return -end % PAGE_BYTES >= STUB_ROOM ? end : end - sizeof(Elf64_Shdr) - STUB_ROOM;
}

static bool holds_stub(struct process thread, uint64_t address)
{
    uint8_t found[STUB_ROOM];
    return process_read_all(&thread, address, found, stub_end - stub_start) &&
           memcmp(found, stub_start, stub_end - stub_start) == 0;
}

/* The place in our own copy of the stub that a pc stands for, or NULL. */
static const uint8_t *place_in_stub(struct process thread, uint64_t pc)
{
    uint64_t offset = (pc - stub_offset()) % PAGE_BYTES;
    bool is_in_stub = offset < (size_t)(stub_end - stub_start) && holds_stub(thread, pc - offset);
    return is_in_stub ? stub_start + offset : NULL;
}

/* The page becomes the process's own copy, as for a debugger's breakpoint. Returns 0 on failure. */
static uint64_t install_stub(struct process thread)
{
    uint64_t vdso = process_auxiliary(&thread, AT_SYSINFO_EHDR), address = vdso + stub_offset();
    char magic[SELFMAG];
    if (!PROCESS_READ(&thread, vdso, &magic) || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return 0;
    if (holds_stub(thread, address))
        return address;
    long words[STUB_ROOM / sizeof(long)] = {0};
    memcpy(words, stub_start, stub_end - stub_start);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (ptrace(PTRACE_POKETEXT, thread.tid, address + i * sizeof(long), words[i]) != 0)
            return 0;
    return address;
}

static uint64_t frame_address(const struct user_regs_struct *user)
{
    return (user->sp - sizeof(struct stub_frame)) & -16;
}

/* Has the thread make the remainder's calls, and then go on from where it is. */
static bool enter_stub(struct process thread, struct user_regs_struct *user, uint64_t own_first,
                       const struct remainder *remainder)
{
    struct user_fpsimd_struct vectors;
    uint64_t shadow_stack[3];
    struct stub_frame frame = {remainder->call.arguments[0],
                               remainder->call.number,
                               remainder->first_size,
                               {remainder->then[0], remainder->then[1]},
                               .stack_flags = INVALID_STACK_FLAGS,
                               .user = *user,
                               .magic = VECTORS_MAGIC,
                               .size = sizeof vectors,
                               .own_first_argument = own_first,
                               .data = remainder->data};
    /* A shadow stack would show that no signal has made this frame. */
    if ((get_set(thread.tid, SHADOW_STACK_NOTE, shadow_stack, sizeof shadow_stack) &&
         shadow_stack[0]) ||
        !get_set(thread.tid, NT_PRFPREG, &vectors, sizeof vectors) ||
        ptrace(PTRACE_GETSIGMASK, thread.tid, sizeof frame.mask, &frame.mask) != 0)
        return false;
    frame.status = vectors.fpsr;
    frame.control = vectors.fpcr;
    memcpy(frame.vectors, vectors.vregs, sizeof frame.vectors);

    uint64_t stub = install_stub(thread), address = frame_address(user);
    struct iovec here = {&frame, sizeof frame}, there = {(void *)address, sizeof frame};
    ptrace(PTRACE_POKEDATA, thread.tid, address, 0); /* only this can make a stack grow */
    if (!stub || process_vm_writev(thread.tid, &here, 1, &there, 1, 0) != sizeof frame)
        return false;
    memcpy(user->regs, remainder->call.arguments, sizeof remainder->call.arguments);
    user->sp = address;
    user->pc = stub;
    return true;
}

/*
 * The kernel still has it, and tells it in what it takes for a stop by seccomp. Should it ever give
 * the result in its place, the call is better left as it is.
 */
static bool recall_first_argument(struct process thread, uint64_t result, uint64_t *argument)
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
    return call.op == PTRACE_SYSCALL_INFO_SECCOMP && *argument != result;
}

static uint64_t signals_in(const char *status, const char *field)
{
    const char *found = strstr(status, field);
    return found ? strtoull(found + strlen(field), NULL, 16) : 0;
}

/* A handler that is due would have cut the call anyway. */
static bool is_handler_due(struct process thread)
{
    g_autofree char *status = process_file(&thread, "status", NULL);
    siginfo_t stop;
    if (!status || ptrace(PTRACE_GETSIGINFO, thread.tid, NULL, &stop) != 0)
        return true;
    uint64_t due = (signals_in(status, "\nSigPnd:") | signals_in(status, "\nShdPnd:")) &
                   ~signals_in(status, "\nSigBlk:");
    if (stop.si_code >> 8 != PTRACE_EVENT_STOP)
        due |= UINT64_C(1) << (stop.si_signo - 1);
    return due & signals_in(status, "\nSigCgt:");
}

/*
 * A handler's return brings back the registers of a call that its signal has cut, and the first
 * argument that the kernel then has is rt_sigreturn's. Its frame is still below the stack pointer.
 */
static bool has_left_handler(struct process thread, const struct user_regs_struct *user)
{
    uint8_t below[LARGEST_SIGNAL_FRAME];
    size_t size = sizeof below;
    while (size >= PAGE_BYTES / 4 && !process_read_all(&thread, user->sp - size, below, size))
        size -= PAGE_BYTES / 4;
    return memmem(below, size, user, offsetof(struct user_regs_struct, pstate));
}

/* A handler on another stack leaves no such trace, so the argument must also fit the call. */
static bool fits_call(struct process thread, long number, uint64_t first)
{
    struct call_meaning meaning = system_call_meaning(number);
    if (meaning.kind != WAIT_POLL && meaning.kind != WAIT_NETWORK &&
        meaning.clue != CLUE_DESCRIPTOR)
        return true;
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%u", thread.tid, (unsigned)first);
    g_autofree char *file = g_file_read_link(path, NULL);
    return file && (meaning.kind != WAIT_POLL || strstr(file, "[eventpoll]"));
}

/* Setting the mask puts back at once the one that a call such as epoll_pwait() has set aside. */
static bool wind_back(struct process thread, struct user_regs_struct *user, uint64_t first)
{
    uint64_t mask;
    user->regs[0] = first;
    user->pc -= SYSTEM_CALL_SIZE;
    return ptrace(PTRACE_GETSIGMASK, thread.tid, sizeof mask, &mask) == 0 &&
           ptrace(PTRACE_SETSIGMASK, thread.tid, sizeof mask, &mask) == 0;
}

/* True if the registers have been changed. */
static bool finish_call(struct process thread, struct user_regs_struct *user, uint64_t first)
{
    /* A remainder that has been cut in its turn is made to look like the program's own call. */
    if (place_in_stub(thread, user->pc) == stub_called) {
        struct stub_frame frame;
        if (!PROCESS_READ(&thread, user->sp, &frame))
            return false;
        frame.user.regs[0] += user->regs[0];
        *user = frame.user;
        first = frame.own_first_argument;
    }
    struct system_call call = {(int)user->regs[A64_X8]};
    memcpy(call.arguments, user->regs, sizeof call.arguments);
    call.arguments[0] = first;
    struct remainder remainder;
    return remainder_find(thread, &call, user->regs[0],
                          frame_address(user) + offsetof(struct stub_frame, data), &remainder) &&
           !is_handler_due(thread) && enter_stub(thread, user, first, &remainder);
}

static bool repair_call(struct process thread, struct user_regs_struct *user)
{
    int number = (int)user->regs[A64_X8];
    long result = (long)user->regs[0];
    uint64_t first;
    /* close() has given up its descriptor even when it fails, so it must not run twice. */
    bool is_cut = result == -EINTR && number != SYS_close;
    bool is_refused = result == -EPERM && number == SYS_ptrace;
    if (!(is_cut || is_refused || result > 0) || !recall_first_argument(thread, result, &first) ||
        has_left_handler(thread, user) || !fits_call(thread, number, first))
        return false;
    if (result > 0)
        return finish_call(thread, user, first);
    return (is_cut ? !is_handler_due(thread) : first == PTRACE_TRACEME) &&
           wind_back(thread, user, first);
}

static bool is_call_at(struct process thread, uint64_t address)
{
    uint32_t word;
    return PROCESS_READ(&thread, address, &word) && word == SUPERVISOR_CALL;
}

bool repair_stop(struct process thread, struct stop *stop)
{
    struct user_regs_struct user = {0};
    struct iovec set = {&user, sizeof user};
    if (ptrace(PTRACE_GETREGSET, thread.tid, NT_PRSTATUS, &set) != 0)
        return false;
    stop->registers =
        (struct registers){.known = ALL_REGISTERS, .is_32_bit = set.iov_len != sizeof user};
    memcpy(stop->registers.value, &user, sizeof stop->registers.value);

    int number = (int)user.regs[A64_X8];
    bool has_returned = is_call_at(thread, user.pc - SYSTEM_CALL_SIZE);
    bool is_wound_back = is_call_at(thread, user.pc) && number != SYS_rt_sigreturn &&
                         number != SYS_exit && number != SYS_exit_group && number != SYS_clone;
    stop->registers.value[REGISTER_PC] += is_wound_back ? SYSTEM_CALL_SIZE : 0;
    stop->was_in_kernel = has_returned || is_wound_back;
    stop->was_waiting =
        is_wound_back ||
        (has_returned && (system_call_waits(number) || (long)user.regs[0] == -EINTR));
    if (has_returned && repair_call(thread, &user))
        put_set(thread.tid, NT_PRSTATUS, &user, sizeof user);
    return true;
}

/* The new program has run no instruction yet, so it can be started again once we have let go. */
void repair_exec(pid_t pid)
{
    struct process thread = {pid, pid};
    struct user_regs_struct user;
    uint64_t count;
    if (geteuid() == 0 || !process_auxiliary(&thread, AT_SECURE) ||
        !get_set(pid, NT_PRSTATUS, &user, sizeof user) || !PROCESS_READ(&thread, user.sp, &count))
        return;
    uint64_t words = user.sp + WORD_SIZE, environment = words + (count + 1) * WORD_SIZE;
    struct remainder again = {
        {SYS_execve, {process_auxiliary(&thread, AT_EXECFN), words, environment}}, -1};
    user.regs[0] = 0;
    if (enter_stub(thread, &user, 0, &again))
        put_set(pid, NT_PRSTATUS, &user, sizeof user);
}

void repair_snapshot(struct snapshot *snapshot)
{
    uint64_t *value = snapshot->registers.value, sp, pc;
    uint64_t saved = value[REGISTER_SP] + offsetof(struct stub_frame, user.sp);
    if (snapshot->registers.known &&
        place_in_stub((struct process){snapshot->pid, snapshot->tid}, value[REGISTER_PC]) &&
        stack_read(snapshot->stack, saved, &sp) &&
        stack_read(snapshot->stack, saved + WORD_SIZE, &pc)) {
        value[REGISTER_SP] = sp;
        value[REGISTER_PC] = pc;
    }
}
