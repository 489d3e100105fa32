/* From the activations that a walk has met, innermost first, to their Lua frames. */
#pragma once

#include "runtimes/luajit/traces.h"

enum {
    RECENT_FUNCTIONS = 61,
    MAX_LUA_THREADS = 256, /* on one C stack; LuaJIT allows 200 calls from C */
};

struct lua_stack {
    struct sampled_memory *memory;
    const struct luajit_vm *vm;
    struct prototypes *prototypes;
    struct traces *traces;
    GArray *frames;     /* of the last activation: struct lua_frame, innermost first */
    bool may_be_deeper; /* in a call that a trace has inlined into the first of them */

    /* Of the walk under way. */
    size_t thread_count;
    struct entered_thread {
        uint64_t address;
        uint64_t base; /* where its next activation's frames begin; 0 before the first */
        size_t first_activation;
        struct lua_thread header;
    } threads[MAX_LUA_THREADS], *thread;
    struct lua_frame recent[RECENT_FUNCTIONS];
    uint64_t page_start, page[PAGE_BYTES / SLOT_SIZE];
};

void lua_stack_begin(struct lua_stack *self);

/* The C frame under a trace, which only its thread knows. 0 if it cannot be found. */
uint64_t lua_stack_find_c_frame(struct lua_stack *self, const struct activation *activation,
                                uint64_t sp);

/*
 * Fills `frames`. If that fails, it lowers `*number`, which is the activation's, to that of the
 * first whose frames are then in doubt.
 */
enum outcome lua_stack_read(struct lua_stack *self, const struct activation *activation,
                            site_key key, size_t *number);
