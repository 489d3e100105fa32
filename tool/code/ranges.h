/* Sorted arrays whose elements each start with a struct range. */
#pragma once

#include <glib.h>

#include "unwind/infer.h"

void ranges_sort(GArray *ranges);

/* The last element that starts at or before the address, or NULL. */
const void *ranges_before(GArray *ranges, uint64_t address);

/* The element that holds the address, or NULL. Of nested ones, the innermost. */
const void *ranges_find(GArray *ranges, uint64_t address);
