/* The probes of a file, whether it is ELF, Mach-O or bare DOF. */
#pragma once

#include "probes/listing.h"

bool probes_of_file(const char *path, GPtrArray *listing, GError **error);
