/* Probes that a DOF image describes. */
#pragma once

#include "base/cursor.h"
#include "probes/listing.h"

bool is_dof(struct cursor file);
bool probes_read_dof(struct cursor image, const char *path, GPtrArray *listing, GError **error);
