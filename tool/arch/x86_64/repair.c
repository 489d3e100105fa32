#include "supervisor/repair.h"

#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include "supervisor/remainder.h"

/* The kernel's own results, which it turns into a restart or EINTR. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514, /* a restart, unless a signal handler runs first */
    ERESTART_RESTARTBLOCK = 516,
};

enum {
    CODE_SEGMENT_64_BIT = 0x33,
    RESUME_FLAG = 1 << 16, /* set by a fault */
    STUB_ROOM = 2 * sizeof(Elf64_Shdr),
};

struct stub_frame {
    uint64_t flags, sp, pc;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    int64_t total, number, first_size;
    uint64_t then[2];
    struct remainder_data data;
};

/* Position-independent, and data here. A cut recvmmsg() leaves ERESTARTSYS for the next call. */
extern const uint8_t stub_start[], stub_called[], stub_popped[], stub_left[], stub_end[];
__asm__(".pushsection .rodata\n"
        "stub_start:  mov 80(%rsp), %eax\n"
        "             syscall\n"
        "stub_called: cmp $-512, %rax\n"
        "             je stub_start\n"
        "             test %rax, %rax\n"
        "             jle 1f\n"
        "             add %rax, 72(%rsp)\n"
        "             cmp 88(%rsp), %rax\n"
        "             jne 1f\n"
        "             orq $-1, 88(%rsp)\n"
        "             mov 96(%rsp), %rsi\n"
        "             mov 104(%rsp), %rdx\n"
        "             jmp stub_start\n"
        "1:           mov 24(%rsp), %rdi\n"
        "             mov 32(%rsp), %rsi\n"
        "             mov 40(%rsp), %rdx\n"
        "             mov 48(%rsp), %r10\n"
        "             mov 56(%rsp), %r8\n"
        "             mov 64(%rsp), %r9\n"
        "             mov 72(%rsp), %rax\n"
        "             mov 16(%rsp), %rcx\n"
        "             mov (%rsp), %r11\n"
        "             popfq\n"
        "stub_popped: mov (%rsp), %rsp\n"
        "stub_left:   jmp *%rcx\n"
        "stub_end:\n"
        ".popsection");
G_STATIC_ASSERT(offsetof(struct stub_frame, total) == 72 &&
                offsetof(struct stub_frame, then) == 96);

/* After the image or, if that fills its last page, over the headers of sections that nobody uses.
 */
static uint64_t stub_offset(void)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint64_t end = vdso ? vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr) : 0;
    return -end % PAGE_SIZE >= STUB_ROOM ? end : end - sizeof(Elf64_Shdr) - STUB_ROOM;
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
    uint64_t offset = (pc - stub_offset()) % PAGE_SIZE;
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

static struct system_call call_in(const struct user_regs_struct *user)
{
    return (struct system_call){(long)user->orig_rax,
                                {user->rdi, user->rsi, user->rdx, user->r10, user->r8, user->r9}};
}

static void set_arguments(struct user_regs_struct *user, const uint64_t *arguments)
{
    user->rdi = arguments[0];
    user->rsi = arguments[1];
    user->rdx = arguments[2];
    user->r10 = arguments[3];
    user->r8 = arguments[4];
    user->r9 = arguments[5];
}

static uint64_t frame_address(const struct user_regs_struct *user)
{
    return (user->rsp - RED_ZONE_BYTES - sizeof(struct stub_frame)) & -16;
}

/* Has the thread make the remainder's calls, and then go on from where it is. */
static bool enter_stub(struct process thread, struct user_regs_struct *user,
                       const struct remainder *remainder, const uint8_t *entry)
{
    struct stub_frame frame = {user->eflags & ~RESUME_FLAG,
                               user->rsp,
                               user->rip,
                               .total = (int64_t)user->rax,
                               remainder->call.number,
                               remainder->first_size,
                               {remainder->then[0], remainder->then[1]},
                               remainder->data};
    memcpy(frame.arguments, call_in(user).arguments, sizeof frame.arguments);
    uint64_t stub = install_stub(thread), address = frame_address(user);
    struct iovec here = {&frame, sizeof frame}, there = {(void *)address, sizeof frame};
    ptrace(PTRACE_POKEDATA, thread.tid, address, 0); /* only this can make a stack grow */
    if (!stub || process_vm_writev(thread.tid, &here, 1, &there, 1, 0) != sizeof frame)
        return false;
    set_arguments(user, remainder->call.arguments);
    user->rsp = address;
    user->rip = user->rcx = stub + (entry - stub_start);
    return true;
}

/* Makes a remainder that has been cut in its turn look like the program's own call again. */
static bool leave_stub(struct process thread, struct user_regs_struct *user)
{
    struct stub_frame frame;
    if (!PROCESS_READ(&thread, user->rsp, &frame))
        return false;
    set_arguments(user, frame.arguments);
    user->rax += frame.total;
    user->rsp = frame.sp;
    user->rip = user->rcx = frame.pc;
    return true;
}

/* True if the registers have been changed. */
static bool finish_call(struct process thread, struct user_regs_struct *user)
{
    bool was_in_stub = place_in_stub(thread, user->rip) == stub_called;
    if (was_in_stub && !leave_stub(thread, user))
        return false;
    struct system_call call = call_in(user);
    struct remainder remainder;
    if (!remainder_find(thread, &call, user->rax,
                        frame_address(user) + offsetof(struct stub_frame, data), &remainder) ||
        !enter_stub(thread, user, &remainder, stub_called))
        return false;
    /* A handler that is due would have cut the call anyway, and so ends it here. */
    user->rax = -ERESTARTNOHAND;
    return true;
}

/*
 * `syscall` leaves the next pc in rcx. A thread can also stop when the kernel has already wound it
 * back for a restart, and rax then holds the call's number rather than a result.
 */
static bool has_returned(const struct user_regs_struct *user)
{
    return user->rip == user->rcx;
}

static bool repair_call(struct process thread, struct user_regs_struct *user)
{
    long number = (long)user->orig_rax, result = (long)user->rax;
    /* close() has given up its descriptor even when it fails, so it must not run twice. */
    if (result == -EINTR && number != SYS_close)
        user->rax = -ERESTARTNOHAND;
    else if (result == -EPERM && number == SYS_ptrace && user->rdi == PTRACE_TRACEME)
        user->rax = -ERESTARTNOINTR;
    else
        return result > 0 && has_returned(user) && finish_call(thread, user);
    return true;
}

bool repair_stop(struct process thread, struct stop *stop)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, thread.tid, NULL, &user) != 0)
        return false;
    long number = (long)user.orig_rax, failure = -(long)user.rax;
    stop->registers = (struct registers){
        .value = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp,
                  user.r8, user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15,
                  user.rip},
        .known = ALL_REGISTERS,
        .is_32_bit = user.cs != CODE_SEGMENT_64_BIT,
    };
    stop->was_in_kernel = number >= 0 || (user.eflags & RESUME_FLAG);
    stop->was_waiting =
        number >= 0 && (system_call_waits(number) || !has_returned(&user) || failure == EINTR ||
                        (failure >= ERESTARTSYS && failure <= ERESTART_RESTARTBLOCK));
    if (number >= 0 && !stop->registers.is_32_bit && repair_call(thread, &user))
        ptrace(PTRACE_SETREGS, thread.tid, NULL, &user);
    return true;
}

/* The new program has run no instruction yet, so it can be started again once we have let go. */
void repair_exec(pid_t pid)
{
    struct process thread = {pid, pid};
    struct user_regs_struct user;
    uint64_t count;
    if (geteuid() == 0 || !process_auxiliary(&thread, AT_SECURE) ||
        ptrace(PTRACE_GETREGS, pid, NULL, &user) != 0 || user.cs != CODE_SEGMENT_64_BIT ||
        !PROCESS_READ(&thread, user.rsp, &count))
        return;
    uint64_t words = user.rsp + WORD_SIZE, environment = words + (count + 1) * WORD_SIZE;
    struct remainder again = {
        {SYS_execve, {process_auxiliary(&thread, AT_EXECFN), words, environment}}, -1};
    user.rax = 0;
    if (enter_stub(thread, &user, &again, stub_start))
        ptrace(PTRACE_SETREGS, pid, NULL, &user);
}

void repair_snapshot(struct snapshot *snapshot)
{
    uint64_t *value = snapshot->registers.value, sp, pc;
    const uint8_t *place =
        place_in_stub((struct process){snapshot->pid, snapshot->tid}, value[REGISTER_PC]);
    if (!place || !snapshot->registers.known)
        return;
    uint64_t saved = value[REGISTER_SP] + (place < stub_popped ? WORD_SIZE : 0);
    if (place == stub_left) {
        value[REGISTER_PC] = value[X86_RCX];
    } else if (stack_read(snapshot->stack, saved, &sp) &&
               stack_read(snapshot->stack, saved + WORD_SIZE, &pc)) {
        value[REGISTER_SP] = sp;
        value[REGISTER_PC] = pc;
    }
}
