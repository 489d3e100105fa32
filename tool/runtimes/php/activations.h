/* The native frames of the interpreter's loop, and what the registers say that each is running. */
#pragma once

#include "code/source.h"
#include "runtimes/php/loop.h"

/* Where the engine's own functions are, as addresses in its library. */
struct php_engine {
    const struct source *source;
    struct module *jit; /* of all the JIT's code */
    struct php_loop loop;
    GArray *loop_pieces;
    GArray *calling, *resuming, *switching; /* pieces of what changes the list of frames from C */
};

struct php_activation {
    size_t index; /* in the walk */
    bool is_compiled;
    bool has_frame;         /* `frame` is known, and is 0 on the way in or out */
    uint64_t frame, opline; /* the opline is known only of the innermost, or else 0 */
};

void php_engine_init(struct php_engine *engine, const struct source *source);
void php_engine_clear(struct php_engine *engine);

/* Whether a native frame is in the engine's library, and in one of these pieces. */
bool php_engine_holds(const struct php_engine *engine, GArray *pieces, struct walked_frame frame);

/* Fills an array of struct php_activation, innermost first. */
void php_find_activations(const struct php_engine *engine, const struct snapshot *snapshot,
                          const struct walk *walk, GArray *activations);
