/*
 * Look-ups by address, among elements that each start with a struct range: in a sorted array if
 * they seldom change, and otherwise in a tree.
 */
#pragma once

#include <glib.h>

#include "base/range.h"

void ranges_sort(GArray *ranges);

/* The last element that starts at or before the address, or NULL. */
const void *ranges_before(GArray *ranges, uint64_t address);

/* The element that holds the address, or NULL. Of nested ones, the innermost. */
const void *ranges_find(GArray *ranges, uint64_t address);

/* A tree's elements must not overlap, and it owns them. */
GTree *range_tree_new(GDestroyNotify free_element);
void range_tree_insert(GTree *tree, void *element);
void range_tree_remove(GTree *tree, struct range range);

/* The lowest element that has an address in the range, or NULL. */
void *range_tree_first(GTree *tree, struct range range);
