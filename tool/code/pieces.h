/* Compilers move a function's rare paths elsewhere, and stripping removes the names that say so. */
#pragma once

#include "code/module.h"

/*
 * A sorted array of struct range: the function at an address of a file's module, and each piece
 * that it branches to. For functions with a frame, which cannot branch to another function.
 */
GArray *function_pieces(struct module *module, uint64_t address);
