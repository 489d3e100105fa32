/* Probes in the DOF sections that Apple's linker writes into a Mach-O file. */
#pragma once

#include "probes/listing.h"

bool is_mach_o(GBytes *file);
bool probes_read_mach_o(GBytes *file, const char *path, GPtrArray *listing, GError **error);
