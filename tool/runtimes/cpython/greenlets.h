/*
 * Greenlets take turns on their thread's stack, each from the depth at which it was started. What
 * lies above a running one is left over from others, though it may well unwind. During a switch,
 * the stack and the thread state belong to different ones.
 */
#pragma once

#include "code/source.h"

/* What is known of greenlet's library. Zero at first. */
struct greenlets {
    struct module *library;
    GArray *root, *switching; /* of struct range; empty without their symbols */
};

void greenlets_clear(struct greenlets *self);

enum greenlet_cut {
    GREENLET_NO_CUT,
    GREENLET_AT_ROOT,
    GREENLET_IN_DOUBT, /* labelled. It is at the root after all if Python's frames begin there. */
};

/* Ends the walk at the first frame beyond which it cannot be believed, and sets its outcome. */
enum greenlet_cut greenlets_cut(struct greenlets *self, struct walk *walk);
