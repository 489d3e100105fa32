/* An .eh_frame that a JIT has given to an unwinding library. It has rules, but no names. */
#pragma once

#include "code/code.h"
#include "unwind/walk.h"

/* Reads from the entry at `first` through the one at `last`, or to the terminator if that is 0. */
struct code *registered_frames_load(const struct process *process, uint64_t first, uint64_t last);

/* Counts a walk through such code. True once, when it is clear that no names will come. */
bool walk_needs_names(const struct walk *walk, unsigned *count);
