/* What the report says of allocations, beside the tables that every measure has. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* One line if the profile has allocations, which names another measure that is worth a look. */
void print_allocation_rate(const Profile *profile, FILE *out);

/* Nothing if no sample has a type. */
void print_types(const Profile *profile, FILE *out);
