/* Finds the Python frames that each call of the interpreter's loop on a native stack is running. */
#pragma once

#include "runtimes/cpython/code.h"

/* One call of _PyEval_EvalFrameDefault(). */
struct activation {
    size_t index;       /* in the native walk */
    struct range stack; /* its native frame */
    enum {
        ACTIVATION_UNCLAIMED, /* no thread state leads to it */
        ACTIVATION_BROKEN,    /* one does, but its frames do not hold together */
        ACTIVATION_READ,
    } state;
    guint first, count; /* its frames, innermost first */
};

struct cpython_stack {
    GArray *activations; /* innermost first */
    GArray *frames;      /* of struct cpython_frame */
};

struct cpython_reader;

struct cpython_reader *cpython_reader_new(struct cpython_memory *memory,
                                          const struct cpython_layout *layout, uint64_t runtime);
void cpython_reader_free(struct cpython_reader *reader);

/* Fills in the activations of the memory's snapshot. */
void cpython_read_stack(struct cpython_reader *reader, struct cpython_stack *stack);
