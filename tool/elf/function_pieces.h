/* The shape of a function in a file's module, from its instructions. */
#pragma once

#include "code/module.h"

/*
 * Compilers move a function's rare paths elsewhere, and stripping removes the names that say so.
 * Returns a sorted array of struct range: the function at an address, and each piece that it
 * branches to. For functions with a frame, which cannot branch to another function.
 */
GArray *function_pieces(struct module *module, uint64_t entry);

/*
 * The stretch of the prologue in which a function has stored to the field at this offset of some
 * structure or, if no such store is seen, to any memory but its stack. It ends where any other path
 * joins. May be empty.
 */
struct range function_opening(struct module *module, uint64_t entry, GArray *pieces, int64_t field);
