/* Gives each of a profile's samples its activity, and a wait its kind. */
#pragma once

#include "profile/profile.h"

/* What the file says of a sample. */
enum {
    SAMPLE_IN_KERNEL = 1,
    SAMPLE_WAITS = 2,
    SAMPLE_HAS_CPU = 4,
    SAMPLE_WAIT_KIND = 8, /* times its enum wait_kind */
};

/* `states` has those flags for each sample. A stack is copied for each further activity or wait. */
void profile_find_activities(Profile *profile, const uint8_t *states);
