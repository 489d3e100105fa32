/*
 * The JIT's code runs a frame of the call of the loop that has entered it, by way of a stub. Before
 * 3.15 nothing announces it. A trace may have no return at all, and only jump on to the next.
 */
#pragma once

#include "runtimes/cpython/frames.h"

/* Where the nameless frames begin that the call of the loop at this index has entered. */
size_t traces_begin(const struct walk *walk, size_t index);

/* Gives a rule to nameless code that cannot return, in case it is a trace. */
bool traces_guess_rule(struct code_site *site, const struct code_reader *reader);

/* Cuts the walk where such a rule has not led straight to the loop: that was another JIT's code. */
void traces_confirm(struct walk *walk, const GArray *activations);
