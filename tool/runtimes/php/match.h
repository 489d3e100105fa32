/* Which native frame of the loop is running which of the engine's frames. */
#pragma once

#include "runtimes/php/activations.h"

/*
 * Sets the `home` of each struct php_frame. Returns how many of the walk's native frames can be
 * shown with them: fewer than all if, from there outwards, that is in doubt.
 */
size_t php_match(const struct php_engine *engine, const struct walk *walk,
                 const GArray *activations, GArray *frames);
