/* Probes in the DOF sections that Apple's linker writes into a Mach-O file. */
#pragma once

#include "base/cursor.h"
#include "probes/listing.h"

bool is_mach_o(struct cursor file);
bool probes_read_mach_o(struct cursor file, const char *path, GPtrArray *listing, GError **error);
