/* What an engine must copy at a sample, for its Python frames to be read later. */
#pragma once

#include "runtimes/cpython/layout.h"

enum cpython_mark {
    MARK_KEYED_STATE = 1, /* a thread state that the thread's own data led to */
    MARK_LISTED_STATE,    /* one that was found in an interpreter's list */
    MARK_QUICK_RECIPE,    /* the copy is by the process's own recipe, of one kind or the other */
    MARK_FULL_RECIPE,
};

/* A quick recipe searches the lists of thread states only if there are several interpreters. */
void cpython_recipe_add(struct recipe *recipe, const struct cpython_layout *layout,
                        uint64_t runtime, bool is_quick);

/* As source_type's `guess_recipe`. */
void cpython_recipe_guess(struct recipe *recipe);
