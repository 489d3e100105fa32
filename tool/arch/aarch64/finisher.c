#include "arch/aarch64/finisher.h"

#include <sys/ptrace.h>

#include "arch/aarch64/decoder.h"
#include "supervisor/stub.h"

enum {
    CONTROL_STACK_NOTE = 0x410,
    STACK_ALIGNMENT = 16,
    MAX_LOOKAHEAD = 200,
};

struct frame {
    uint64_t own[SYSTEM_CALL_ARGUMENTS]; /* the result adds up in the first */
    uint64_t pc, own_first, first;
    int64_t first_size;
    uint64_t then[2];
    struct remainder_data data;
    uint64_t untouched[2]; /* some compilers have a frame pointer there */
};

/*
 * Position-independent, and data here. It sets no flag. A cut recvmmsg() leaves ERESTARTSYS for the
 * next call. The labels are hidden, since a local one gets a wrong entry in the GOT.
 */
extern G_GNUC_INTERNAL const uint8_t stub_start[], stub_called[], stub_left[], stub_end[];
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "stub_start:  ldr x0, [sp, #64]\n"
        "             svc #0\n"
        "stub_called: add x17, x0, #512\n"
        "             cbz x17, stub_start\n"
        "             tbnz x0, #63, 1f\n"
        "             ldr x17, [sp]\n"
        "             add x17, x17, x0\n"
        "             str x17, [sp]\n"
        "             ldr x17, [sp, #72]\n"
        "             eor x17, x17, x0\n"
        "             cbnz x17, 1f\n"
        "             mov x17, #-1\n"
        "             str x17, [sp, #72]\n"
        "             ldp x1, x2, [sp, #80]\n"
        "             b stub_start\n"
        "1:           ldp x0, x1, [sp]\n"
        "             ldp x2, x3, [sp, #16]\n"
        "             ldp x4, x5, [sp, #32]\n"
        "             ldr x17, [sp, #48]\n"
        "             add sp, sp, #240\n"
        "stub_left:   ret x17\n"
        "stub_end:\n"
        ".popsection");
G_STATIC_ASSERT(offsetof(struct frame, first) == 64 && sizeof(struct frame) == 240);

static const struct stub stub = {stub_start, stub_end};

uint64_t finisher_room(const struct registers *registers)
{
    return registers->value[REGISTER_SP] - sizeof(struct frame) + offsetof(struct frame, data);
}

/* Any field that could be a register is taken for one, and x16 for the first of a pair. */
static bool may_use_ip1(uint32_t word, const struct instruction *one)
{
    static const unsigned fields[] = {0, 5, 10, 16};
    bool has_offset = (word & 0x3b000000) == 0x39000000; /* a plain load or store */
    size_t count = one->target ? one->operation == OP_BRANCH : has_offset ? 2 : 4;
    for (size_t i = 0; i < count; i++)
        if (((word >> fields[i] & 31) | 1) == A64_IP1)
            return true;
    return false;
}

/* Whether each path leaves it alone up to a call or a return, where the ABI gives it up. */
static bool is_ip1_free(struct process thread, uint64_t pc, int *allowed)
{
    for (uint32_t word; (*allowed)-- > 0 && PROCESS_READ(&thread, pc, &word);) {
        struct instruction one = instruction_decode(word, pc);
        if (may_use_ip1(word, &one) || one.operation == OP_TRAP ||
            (one.operation == OP_BRANCH && !is_ip1_free(thread, one.target, allowed)))
            return false;
        if (one.operation == OP_CALL || one.operation == OP_RETURN)
            return true;
        pc = one.operation == OP_JUMP ? one.target : pc + INSTRUCTION_SIZE;
    }
    return false;
}

bool finisher_can_return(struct process thread, const struct registers *registers)
{
    uint64_t control_stack[3] = {0};
    ptrace(PTRACE_GETREGSET, thread.tid, CONTROL_STACK_NOTE,
           &(struct iovec){control_stack, sizeof control_stack});
    return !control_stack[0] &&
           is_ip1_free(thread, registers->value[REGISTER_PC], &(int){MAX_LOOKAHEAD});
}

bool finisher_enter(struct process thread, struct registers *registers, uint64_t first,
                    const struct remainder *remainder)
{
    uint64_t *value = registers->value;
    struct frame frame = {.pc = value[REGISTER_PC],
                          first,
                          remainder->call.arguments[0],
                          remainder->first_size,
                          {remainder->then[0], remainder->then[1]},
                          remainder->data};
    memcpy(frame.own, value, sizeof frame.own);
    uint64_t code = stub_install(stub, thread), address = value[REGISTER_SP] - sizeof frame;
    if (!code || address % STACK_ALIGNMENT ||
        !stub_put_data(thread, address, &frame, offsetof(struct frame, untouched)))
        return false;
    memcpy(value + 1, remainder->call.arguments + 1, sizeof frame.own - WORD_SIZE);
    value[A64_X8] = remainder->call.number;
    value[REGISTER_SP] = address;
    value[REGISTER_PC] = code;
    return true;
}

void finisher_leave(struct process thread, struct registers *registers, uint64_t *first)
{
    uint64_t *value = registers->value;
    struct frame frame;
    if (stub_place(stub, thread, value[REGISTER_PC]) != stub_called ||
        !PROCESS_READ(&thread, value[REGISTER_SP], &frame))
        return;
    frame.own[0] += value[REGISTER_RESULT];
    memcpy(value, frame.own, sizeof frame.own);
    value[REGISTER_SP] += sizeof frame;
    value[REGISTER_PC] = frame.pc;
    *first = frame.own_first;
}

void finisher_hide(struct snapshot *snapshot)
{
    uint64_t *value = snapshot->registers.value, pc;
    const uint8_t *place =
        stub_place(stub, (struct process){snapshot->pid, snapshot->tid}, value[REGISTER_PC]);
    if (!place || !snapshot->registers.known)
        return;
    if (place == stub_left) {
        value[REGISTER_PC] = value[A64_IP1];
    } else if (stack_read(snapshot->stack, value[REGISTER_SP] + offsetof(struct frame, pc), &pc)) {
        value[REGISTER_SP] += sizeof(struct frame);
        value[REGISTER_PC] = pc;
    }
}
