/* The bytes that V8 has committed for objects, which Node calls heapTotal. */
#pragma once

#include "runtimes/v8/heap.h"

/* Of all the heaps that are known; 0 if their spaces cannot be found. */
uint64_t v8_heaps_size(const struct v8_heaps *heaps);
