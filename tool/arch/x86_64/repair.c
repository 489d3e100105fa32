/*
 * A remainder can take for ever, as on a full pipe, and we must be free to go. So the thread makes
 * it by itself, in a stub with a frame below its stack's red zone. That leaves every register as
 * the whole call would have.
 */
#include "supervisor/repair.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "supervisor/stub.h"

enum {
    CODE_SEGMENT_64_BIT = 0x33,
    RESUME_FLAG = 1 << 16, /* set by a fault */
    STRING_STRIDE = 128,   /* the bytes that a string instruction may move at once */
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

static const struct stub stub = {stub_start, stub_end};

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
    uint64_t code = stub_install(stub, thread), address = frame_address(user);
    if (!code || !stub_put_data(thread, address, &frame, sizeof frame))
        return false;
    set_arguments(user, remainder->call.arguments);
    user->rsp = address;
    user->rip = user->rcx = code + (entry - stub_start);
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
    bool was_in_stub = stub_place(stub, thread, user->rip) == stub_called;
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

void repair_begin(struct repair *self G_GNUC_UNUSED, struct process thread G_GNUC_UNUSED)
{
}

bool repair_release(struct repair *self G_GNUC_UNUSED, struct process thread G_GNUC_UNUSED,
                    int status G_GNUC_UNUSED)
{
    return false;
}

static bool is_near_page_start(uint64_t address)
{
    return (address + STRING_STRIDE) % PAGE_BYTES < 2 * STRING_STRIDE;
}

/*
 * Intel's processors also set the flag when they interrupt `rep movs` or `rep stos` (SDM volume 3,
 * "Instruction-Breakpoint Exception Condition"). Those fault as they reach a new page.
 */
static bool has_faulted(struct process thread, const struct user_regs_struct *user)
{
    uint8_t code[3];
    if (!(user->eflags & RESUME_FLAG))
        return false;
    if (!__builtin_cpu_is("intel") || !process_read_all(&thread, user->rip, code, sizeof code))
        return true;
    uint8_t opcode = ((code[1] & 0xf0) == 0x40 ? code[2] : code[1]) & ~1;
    if (code[0] != 0xf3 || (opcode != 0xa4 && opcode != 0xaa))
        return true;
    return is_near_page_start(user->rdi) || (opcode == 0xa4 && is_near_page_start(user->rsi));
}

bool repair_stop(struct repair *self G_GNUC_UNUSED, struct process thread, struct stop *stop)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, thread.tid, NULL, &user) != 0)
        return false;
    long number = (long)user.orig_rax;
    stop->registers = (struct registers){
        .value = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp,
                  user.r8, user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15,
                  user.rip},
        .known = ALL_REGISTERS,
        .is_32_bit = user.cs != CODE_SEGMENT_64_BIT,
    };
    stop->has_faulted = number < 0 && has_faulted(thread, &user);
    stop->was_in_kernel = number >= 0 || stop->has_faulted;
    stop->was_waiting = number >= 0 && (system_call_waits(number) || !has_returned(&user) ||
                                        is_interruption((long)user.rax));
    if (number >= 0 && !stop->registers.is_32_bit && repair_call(thread, &user))
        ptrace(PTRACE_SETREGS, thread.tid, NULL, &user);
    return true;
}

void repair_exec(pid_t pid)
{
    struct process thread = {pid, pid};
    struct user_regs_struct user;
    struct remainder again = {.first_size = -1};
    if (ptrace(PTRACE_GETREGS, pid, NULL, &user) != 0 || user.cs != CODE_SEGMENT_64_BIT ||
        !remainder_of_exec(thread, user.rsp, &again.call))
        return;
    user.rax = 0;
    if (enter_stub(thread, &user, &again, stub_start))
        ptrace(PTRACE_SETREGS, pid, NULL, &user);
}

void repair_snapshot(struct snapshot *snapshot)
{
    uint64_t *value = snapshot->registers.value, sp, pc;
    const uint8_t *place =
        stub_place(stub, (struct process){snapshot->pid, snapshot->tid}, value[REGISTER_PC]);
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
