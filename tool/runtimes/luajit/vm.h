/* The interpreter's machine code, and its frames on the C stack. One file per architecture. */
#pragma once

#include "code/source.h"

struct luajit_vm {
    struct range code;
    uint16_t *facts; /* for each byte */
    int16_t *depths;

    /* From the global state. */
    uint32_t dispatch_table, running_thread, trace_table;
};

/* Of a C frame, which each call from C into Lua makes. */
extern const struct c_frame_layout {
    uint16_t thread, previous, size;
} luajit_c_frame;

enum whereabouts {
    BASE_LOST,
    BASE_NONE,      /* it has no Lua frames yet, or no longer */
    BASE_OF_CALLER, /* the same, but its thread does not know yet */
    BASE_GIVEN,
    BASE_IN_THREAD,
    BASE_OF_TRACE,
};

/* What the registers tell of one call from C into Lua. Whatever they do not is 0. */
struct activation {
    uint64_t c_frame;
    uint64_t global, thread;
    enum whereabouts whereabouts;
    uint64_t base;
    uint64_t pc;   /* if it is in the innermost function, just after the instruction in hand */
    uint64_t link; /* of the innermost frame, whose slot for that may have been overwritten */
    bool has_function, has_link; /* whether those slots are intact */
    uint32_t depth;              /* how much of the C frame is there */
    bool is_in_trace;            /* or on the way out, so that the C frame may be at any distance */
};

/* False unless the library has an interpreter of the known kind. */
bool luajit_vm_read(struct luajit_vm *vm, const struct source *source);
void luajit_vm_clear(struct luajit_vm *vm);

/* Sets the rule of a small routine that has no C frame, if the address is in one. */
bool luajit_vm_routine(const struct luajit_vm *vm, const struct code_reader *reader, site_key key,
                       struct rule *rule);

/* For an address in the interpreter, or else in a trace. */
enum outcome luajit_vm_describe(const struct luajit_vm *vm, site_key key,
                                const struct frame_state *frame, struct activation *found);

/* Moves to the caller of the C frame. */
enum outcome luajit_vm_leave(const struct activation *activation, struct frame_state *frame);

/* How many bytes at the end of a trace come after it has handed its frames on to the next. */
uint32_t luajit_trace_ending(uint32_t stack_size);

/* Whether generated code at this address only passes the number of an exit on. */
bool luajit_is_exit_stub(const struct process *process, uint64_t address);
