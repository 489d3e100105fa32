/* The most memory that each process had, for the report. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"

bool has_memory_peak(const Profile *profile);

/* One line, if it has one. */
void print_memory_peak(const Profile *profile, FILE *out);

json_t *memory_json(const Profile *profile);
