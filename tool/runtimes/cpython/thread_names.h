/* The names of threading's threads, of which the kernel is told 15 bytes, and only from 3.14. */
#pragma once

#include "runtimes/cpython/layout.h"

/* The first function of each, whose first argument is the Thread. */
#define THREADS_FIRST_FUNCTION "_bootstrap"

/* From a frame that the thread had lately in that function. NULL unless it is certain. */
char *cpython_thread_name(const struct cpython_layout *layout, struct process thread,
                          uint64_t frame);
