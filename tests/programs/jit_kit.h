/* Generates functions without frame pointers, and announces them in each way that real JITs do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jit_code_entry {
    struct jit_code_entry *next, *previous;
    const void *object;
    uint64_t size;
};

struct jit_descriptor {
    uint32_t version, action;
    struct jit_code_entry *relevant, *first;
};

extern struct jit_descriptor __jit_debug_descriptor;

struct jit_function {
    const char *name;
    uint8_t *code;
    size_t size;
    uint32_t frame_size;
    struct jit_code_entry entry;
    _Alignas(8) uint8_t eh_frame[96];
    _Alignas(8) uint8_t object[1024];
};

enum {
    JIT_FDE_OFFSET = 24
};

/* `frame_size` is 8 more than a multiple of 16. jit_end() also makes the .eh_frame. */
void jit_begin(struct jit_function *function, const char *name, void *code, uint32_t frame_size);
void jit_emit(struct jit_function *function, const void *bytes, size_t size);
void jit_emit_call(struct jit_function *function, const void *target);
void jit_emit_load(struct jit_function *function, const void *address);
void jit_end(struct jit_function *function);

/* A relocatable object has its relocations still to be applied, as LLVM's do. */
void jit_tell_debugger(struct jit_function *function, bool relocatable);
void jit_untell_debugger(struct jit_function *function);
