/* How Go lays out its frames and changes stacks. One file per architecture. */
#pragma once

#include "runtimes/go/pclntab.h"
#include "unwind/walk.h"

struct go_code {
    const struct go_table *table;
    struct code_reader code;
};

/* A function's frame, at one of its addresses. Addresses are the module's. */
struct go_frame {
    struct go_function function;
    uint64_t address;
    int32_t size;
    bool is_injected; /* the signal handler has faked its call */
};

/* In a function that leaves its stack and comes back. */
struct stack_switch {
    struct crossing crossing;
    const struct go_code *go;
    struct go_frame frame;
};

/* Where a program begins. Ending with NULL. */
extern const char *const go_entry_points[];

struct rule go_rule_for_frame(const struct go_code *go, const struct go_frame *frame);

/* Moves `frame` on to the caller, whichever stack that is on. */
enum outcome go_cross_stacks(const struct stack_switch *self, uint64_t bias,
                             struct frame_state *frame, struct walk *walk);
