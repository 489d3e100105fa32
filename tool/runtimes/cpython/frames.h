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
    bool is_outermost;  /* in its thread state, which has no frames beyond these */
};

static inline void activation_give(struct activation *activation, guint first, guint count,
                                   bool is_outermost)
{
    activation->state = ACTIVATION_READ;
    activation->first = first;
    activation->count = count;
    activation->is_outermost = is_outermost;
}

struct cpython_stack {
    GArray *activations; /* innermost first */
    GArray *frames;      /* of struct cpython_frame */
    bool is_cut;         /* there may be more activations than the native walk has reached */
};

struct cpython_reader;

struct cpython_reader *cpython_reader_new(struct sampled_memory *memory,
                                          const struct cpython_layout *layout, uint64_t runtime);
void cpython_reader_free(struct cpython_reader *reader);

/* Fills in the activations of the memory's snapshot. */
void cpython_read_stack(struct cpython_reader *reader, struct cpython_stack *stack);
