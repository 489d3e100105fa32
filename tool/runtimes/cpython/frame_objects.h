/* Up to 3.10: says which call of the loop is running each of a thread state's frames. */
#pragma once

#include "runtimes/cpython/frames.h"

/* For the stack's frames from `first` on, which are one whole list. False if they fit nowhere. */
bool cpython_place_frame_objects(struct stack_window *memory, struct cpython_stack *stack,
                                 guint first);
