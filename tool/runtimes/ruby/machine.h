/* What is learnt from the interpreter's instructions and YJIT's. One file per architecture. */
#pragma once

#include "code/source.h"

/* Where a thread keeps its execution context. */
struct ruby_thread_variable {
    uint64_t offset; /* from the thread pointer, or in the module's block */
    uint64_t module; /* its number among those with thread-local storage, or 0 */
    uint16_t blocks; /* where the table of those blocks is kept, from the thread pointer */
};

/* False if it cannot be told, as before the loader has relocated the library. */
bool ruby_find_thread_variable(const struct source *source, struct ruby_thread_variable *variable);

/* Appends, as uint64_t, where a function's direct calls and jumps lead outside it. */
void ruby_list_callees(struct module *module, uint64_t function, GArray *callees);

/* Whether the bytes have any of the sequences with which Ruby's JITs enter, leave and call. */
bool ruby_is_jit_code(const uint8_t *bytes, size_t size);

/* Whether a call through a register, or through a field, ends at this address. */
bool ruby_follows_indirect_call(const struct code_reader *code, uint64_t address);

/* Whether Ruby 3.1's YJIT has still to fill in a control frame that is the top one already. */
bool ruby_is_filling_frame(const struct code_reader *code, uint64_t pc);

/* The callee-saved registers that generated code uses. */
extern const register_set ruby_jit_registers;
