/* Puts the engine's frames in place of those of the loop and of internal functions. */
#pragma once

#include "runtimes/php/activations.h"
#include "runtimes/php/functions.h"

struct php_weaving {
    struct source *source;
    const struct php_engine *engine;
    struct php_functions *functions;
    GArray *activations, *frames; /* as php_match() leaves them */
    GArray *woven;                /* of struct walked_frame, outermost first */
};

/* Fills `woven` from the walk's first `depth` frames. */
void php_weave(const struct php_weaving *self, const struct walk *walk, size_t depth);
