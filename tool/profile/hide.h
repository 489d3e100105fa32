/* Takes frames out of a profile's stacks, so that their time goes to their callers. */
#pragma once

#include "profile/profile.h"

void profile_hide_functions(Profile *profile, char **patterns, GPtrArray *remarks);

void profile_keep_own_frames(Profile *profile);
