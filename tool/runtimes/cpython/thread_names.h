/* The names of threading's threads, which up to 3.13 the kernel is not told. */
#pragma once

#include "runtimes/cpython/layout.h"

/* The first function of each, whose first argument is the Thread. */
#define THREADS_FIRST_FUNCTION "Thread._bootstrap"

/* From a frame that the thread had lately in that function. NULL unless it is certain. */
char *cpython_thread_name(const struct cpython_layout *layout, struct process thread,
                          uint64_t frame);
