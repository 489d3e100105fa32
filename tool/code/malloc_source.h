/* The C library's allocator, for a process that has no runtime with a heap of its own. */
#pragma once

#include "code/source.h"

extern const struct source_type malloc_source;
