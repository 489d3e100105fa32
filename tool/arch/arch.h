/*
 * What the rest asks of an architecture's instructions. Its folder defines these, and the functions
 * of the other headers that say "one file per architecture".
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "arch/machine.h"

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

/* The address of the first instruction in the code that takes that of `target`, or 0. */
uint64_t arch_find_reference(const uint8_t *code, size_t size, uint64_t start, uint64_t target);

/* Where the first fixed jump after `address` that leaves a function goes, or 0. */
uint64_t arch_find_jump_out(const struct code_reader *code, uint64_t address, uint64_t start,
                            uint64_t end);

/* The first instruction from `start` to `end` that adds this constant to something, or 0. */
uint64_t arch_find_addition(const struct code_reader *code, uint64_t start, uint64_t end,
                            int32_t constant);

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
