/* The function and line that one of CPython's frames stands for. */
#pragma once

#include "code/sampled_memory.h"
#include "runtimes/cpython/layout.h"

/* What is needed of a _PyInterpreterFrame, or of a frame object. */
struct cpython_frame {
    uint64_t address, code;
    uint64_t instruction; /* an address or, in a frame object, a count */
    bool is_generator;
    uint32_t copy; /* of the code's instructions, where threads have their own */
    bool seems_suspended;
};

struct cpython_place {
    struct module *function; /* NULL for a frame that a traceback would not show either */
    uint32_t line;           /* also its address in that module; 0 if it has none */
    bool can_await, starts_thread;
};

/* The code objects that have been seen in one process. */
struct cpython_codes;

struct cpython_codes *cpython_codes_new(struct sampled_memory *memory,
                                        const struct cpython_layout *layout);
void cpython_codes_free(struct cpython_codes *codes);

/* Comes first for each snapshot, with all the frames that it has. */
void cpython_codes_begin(struct cpython_codes *codes, const GArray *frames);

/* The place lasts until the next call. False if the frame does not point into a code object. */
bool cpython_codes_locate(struct cpython_codes *codes, const struct cpython_frame *frame,
                          struct cpython_place *place);
