/* One piece of V8's code, or of its bytecode, as far as a walk needs to know it. */
#pragma once

#include "runtimes/v8/positions.h"

enum v8_code_kind {
    V8_BYTECODE,
    V8_BASELINE,
    V8_MAGLEV,
    V8_TURBOFAN,
    V8_REGEXP,
    V8_WASM,
    V8_STUB,
};

/* Enough to tell whether some code is that which was there before. */
struct v8_identity {
    struct range extent;
    enum v8_code_kind kind;
    struct v8_heap *heap;
    uint64_t number; /* among those of its kind. If it is 0, the next look may tell more. */
};

struct v8_code {
    struct v8_identity is;
    struct seen_range seen;

    struct module *module;
    GArray *positions;      /* or NULL */
    GArray *leaf_positions; /* where those are good only for calls; or NULL */
    uint32_t exits;        /* the offset of the calls to the deoptimiser that end it, or its size */
    uint8_t *instructions; /* a copy; NULL for bytecode */
    GHashTable *places;    /* the walker's, by site key */
    size_t bytes;          /* that it takes here, roughly */
};

static inline struct cursor v8_instructions(const struct v8_code *code)
{
    return cursor_of(code->instructions, code->is.extent.end - code->is.extent.start);
}

/* Words from a frame that may lead to its function. None is believed until that is checked. */
struct v8_hints {
    uint64_t closures[2];
    uint64_t feedback_vectors[2];
    uint64_t instances[3]; /* of a WebAssembly module */
    uint64_t arguments[6]; /* of a regular expression */
};

/* --interpreted-frames-native-stack gives each function one. No other builtin is in the heap. */
static inline bool v8_is_interpreter_copy(const struct v8_layout *layout,
                                          const struct v8_identity *code)
{
    return code->kind == V8_STUB && code->number == (uint64_t)layout->regexp_kind;
}
