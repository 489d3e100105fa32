#include <glib.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/aarch64/decoder.h"

enum {
    SHORT_RUN = 32 * INSTRUCTION_SIZE,
    LONG_RUN = 4096,
    SIGNAL_REGISTERS = 312, /* past the siginfo, and the start of the ucontext */
};

bool arch_follows_call(const struct code_reader *code, uint64_t address)
{
    return instruction_at(code, address - INSTRUCTION_SIZE).operation == OP_CALL;
}

bool arch_is_sigreturn(const struct code_reader *code, uint64_t address)
{
    return makes_system_call(code, address, SYS_rt_sigreturn) ||
           makes_system_call(code, address - INSTRUCTION_SIZE, SYS_rt_sigreturn);
}

uint64_t arch_signal_frame_offset(unsigned number)
{
    return SIGNAL_REGISTERS + (uint64_t)number * WORD_SIZE;
}

bool arch_is_thread_start(const struct code_reader *code, uint64_t address)
{
    return makes_system_call(code, address, SYS_exit) && arch_follows_call(code, address);
}

/* Unlike the child of a fork, a new thread goes on to call a function through a register. */
bool arch_follows_clone(const struct code_reader *code, uint64_t address)
{
    bool follows = false;
    for (uint64_t back = 2; back <= 3; back++)
        follows |= makes_system_call(code, address - back * INSTRUCTION_SIZE, SYS_clone) ||
                   makes_system_call(code, address - back * INSTRUCTION_SIZE, SYS_clone3);
    for (uint64_t pc = address; follows && pc < address + SHORT_RUN / 2; pc += INSTRUCTION_SIZE)
        if (arch_is_thread_start(code, pc))
            return true;
    return false;
}

uint64_t arch_function_end(const struct code_reader *code, uint64_t start, uint64_t limit)
{
    for (uint64_t pc = start, furthest = 0; pc < MIN(limit, start + LONG_RUN);) {
        struct instruction one = instruction_at(code, pc);
        pc += INSTRUCTION_SIZE;
        if ((one.operation == OP_BRANCH || one.operation == OP_JUMP) && one.target < limit)
            furthest = MAX(furthest, one.target);
        if (instruction_ends_run(&one) && pc > furthest)
            return pc;
    }
    return limit;
}

/* An ADRP takes its page, and an ADD soon after the rest. */
uint64_t arch_find_reference(const uint8_t *code, size_t size, uint64_t start, uint64_t target)
{
    uint64_t pages[REGISTER_COUNT + 1] = {0};
    for (size_t at = -start % INSTRUCTION_SIZE; at + INSTRUCTION_SIZE <= size;
         at += INSTRUCTION_SIZE) {
        uint32_t word;
        memcpy(&word, code + at, sizeof word);
        struct instruction one = instruction_decode(word, start + at);
        if (one.operation == OP_ADD && pages[one.from] && pages[one.from] + one.amount == target)
            return start + at;
        if (one.written & REGISTER_BIT(one.to))
            pages[one.to] = one.operation == OP_ADDRESS ? one.target : 0;
    }
    return 0;
}

uint64_t arch_find_jump_out(const struct code_reader *code, uint64_t address, uint64_t start,
                            uint64_t end)
{
    for (uint64_t pc = address; pc < MIN(end, address + LONG_RUN); pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, pc);
        if (one.operation == OP_JUMP && one.target && (one.target < start || one.target >= end))
            return one.target;
    }
    return 0;
}

uint64_t arch_find_addition(const struct code_reader *code, uint64_t start, uint64_t end,
                            int32_t constant)
{
    for (uint64_t pc = start; pc < MIN(end, start + LONG_RUN); pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, pc);
        if (one.operation == OP_ADD && one.amount == constant)
            return pc;
    }
    return 0;
}

/* An entry stub runs straight through, makes a call, and keeps no return address. */
uint64_t arch_entry_stub_end(const struct code_reader *code, uint64_t entry)
{
    bool has_called = false;
    for (uint64_t pc = entry; pc < entry + SHORT_RUN; pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, pc);
        if (one.operation == OP_RETURN || one.operation == OP_BRANCH ||
            (one.operation == OP_STORE &&
             (one.data[0] == REGISTER_LINK || one.data[1] == REGISTER_LINK)))
            break;
        if (instruction_ends_run(&one) || (one.operation == OP_CALL && arch_follows_call(code, pc)))
            return has_called ? pc + INSTRUCTION_SIZE : entry;
        has_called |= one.operation == OP_CALL;
    }
    return entry;
}

/* Boost's make_fcontext() takes the address just past its own end, where no trap follows exit(). */
static bool is_planted(const struct code_reader *code, uint64_t address)
{
    if (instruction_at(code, address - INSTRUCTION_SIZE).operation != OP_RETURN)
        return false;
    for (uint64_t pc = address - SHORT_RUN / 4; pc < address; pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, pc);
        if (one.operation == OP_ADDRESS && one.target == address)
            return true;
    }
    return false;
}

bool arch_is_dead_end(const struct code_reader *code, uint64_t address)
{
    if (is_planted(code, address))
        return true;
    for (uint64_t pc = address; pc < address + SHORT_RUN / 4; pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, pc);
        /* A word of zeros is more likely to be padding that a stray word points to. */
        if (instruction_ends_run(&one) || one.operation == OP_BRANCH)
            return one.operation == OP_TRAP && instruction_word(code, pc) >> 24 == 0xd4;
    }
    return false;
}

bool arch_may_call(const struct code_reader *memory, uint64_t return_address, uint64_t function)
{
    struct instruction call = instruction_at(memory, return_address - INSTRUCTION_SIZE);
    return call.operation == OP_CALL && (!call.target || call.target == function);
}
