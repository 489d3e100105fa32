/* The stack at a static probe's hit, as the text of an argument. */
#pragma once

#include <glib.h>

#include "unwind/walk.h"

/* Writes a walk as a folded stack, "root;...;leaf". `names` keeps the name of each new frame. */
void fold_walk(const struct walk *walk, GStringChunk *names, GString *folded);
