/* The code that is built into V8: its interpreter, inline caches and much of the standard library.
 */
#pragma once

#include "runtimes/v8/heap.h"

enum v8_role {
    V8_PLAIN,
    V8_HANDLER,     /* runs one bytecode for the interpreted frame that is its caller */
    V8_INTERPRETER, /* its frame is an interpreted one */
    V8_REBUILDER,   /* takes a frame off the stack before it puts the interpreted ones there */
};

struct v8_builtin {
    struct range extent; /* as offsets from the first */
    enum v8_role role;
    bool resumes; /* a rebuilt frame, which has made no call, is given its start to return to */
    char *name;
};

struct v8_builtins {
    struct module module; /* whose addresses are those of the library */
    GArray *all;          /* sorted */
    uint64_t start;       /* in the library */
    uint64_t size;
    int64_t first_entry; /* from a heap to the word that has the start of its copy */
};

/* NULL if they cannot be found. */
struct v8_builtins *v8_builtins_read(const struct source *source, const struct v8_heap *heap);

/* Where the copy of them starts that holds an address, or 0. Each heap may have its own. */
uint64_t v8_builtins_copy(const struct v8_builtins *builtins, const struct source *source,
                          const struct v8_heaps *heaps, uint64_t address, struct moment moment);

/* The library's constants, from its file. */
struct cursor v8_constants(const struct source *source);
