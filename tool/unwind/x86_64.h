/* What the unwinder knows about x86-64: its registers, its calls and its signal frames. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In DWARF's numbering. */
enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
    REGISTER_COUNT,
    REGISTER_SP = X86_RSP,
    REGISTER_FP = X86_RBP,
    REGISTER_PC = X86_RIP,
    REGISTER_RESULT = X86_RAX,
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)
#define CALLEE_SAVED                                                         \
    (REGISTER_BIT(X86_RBX) | REGISTER_BIT(X86_RBP) | REGISTER_BIT(X86_R12) | \
     REGISTER_BIT(X86_R13) | REGISTER_BIT(X86_R14) | REGISTER_BIT(X86_R15))

enum {
    CALLEE_SAVED_COUNT = 6,
    WORD_SIZE = 8,
    RED_ZONE_BYTES = 128, /* below the stack pointer, and a function's own until it calls */
    PAGE_BYTES = 4096,
    MAX_INSTRUCTION_SIZE = 15,
    SYSTEM_CALL_SIZE = 2,
};

/* A way to read instructions. `read` returns how many of the bytes exist. */
struct code_reader {
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

/* Whether a call instruction ends at this address. */
bool arch_follows_call(const struct code_reader *code, uint64_t address);

/* Whether the instruction here belongs to the stub that a signal handler returns to. */
bool arch_is_sigreturn(const struct code_reader *code, uint64_t address);

/* Where the kernel saved a register, from the stack pointer in that stub. */
uint64_t arch_signal_frame_offset(unsigned number);

/* Whether this return address is in the code that calls a new thread's function and then exits. */
bool arch_is_thread_start(const struct code_reader *code, uint64_t address);

/* Whether the instruction is one of the few that both sides of a clone system call run. */
bool arch_follows_clone(const struct code_reader *code, uint64_t address);

/* Where the nearest prologue before an instruction begins, or 0. This is a guess. */
uint64_t arch_find_prologue(const struct code_reader *code, uint64_t address);

/* The first return or jump after `start` that no branch before it leads past; at most `limit`. */
uint64_t arch_function_end(const struct code_reader *code, uint64_t start, uint64_t limit);

/* Where the straight run of code that holds an instruction begins, or 0. This too is a guess. */
uint64_t arch_find_run(const struct code_reader *code, uint64_t address);

/* Whether the code here runs straight into a trap, as that after a coroutine's last return does. */
bool arch_is_dead_end(const struct code_reader *code, uint64_t address);

/*
 * Whether the call before a return address can lead to a function by fixed jumps alone. A call
 * through a register can. `memory` must read data too.
 */
bool arch_may_call(const struct code_reader *memory, uint64_t return_address, uint64_t function);

/* The end of the stub at a program's entry point, or `entry` if the code there is not one. */
uint64_t arch_entry_stub_end(const struct code_reader *code, uint64_t entry);
