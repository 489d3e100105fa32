/* Gives each of a profile's samples its activity. */
#pragma once

#include "profile/profile.h"

/* What the file says of a sample. */
enum {
    SAMPLE_IN_KERNEL = 1,
    SAMPLE_WAITS = 2,
    SAMPLE_HAS_CPU = 4,
};

/* `states` has those flags for each sample. A stack is copied for each further activity. */
void profile_find_activities(Profile *profile, const uint8_t *states);
