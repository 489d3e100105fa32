/*
 * Greenlets take turns on their thread's stack, each from the depth at which it was started. What
 * lies above a running one is left over from others, though it may well unwind.
 */
#pragma once

#include "unwind/walk.h"

/*
 * Cuts the walk at its innermost frame of greenlet's own, and labels it. That frame is a root if
 * the Python frames turn out to begin there. Otherwise it is as a rule switching, during which the
 * stack and the thread state belong to different greenlets. False if there is no such frame.
 */
bool cpython_cut_at_greenlet(struct walk *walk);
