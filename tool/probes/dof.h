/* Probes that a DOF image describes. */
#pragma once

#include "probes/listing.h"

bool is_dof(GBytes *file);
bool probes_read_dof(GBytes *image, const char *path, GPtrArray *listing, GError **error);
