/*
 * Sorts a profile's frames into functions. Those of one name are one function, whatever their tier,
 * unless their scopes or files differ; or their modules, where no file is known.
 */
#pragma once

#include "profile/profile.h"

/* What the file says of a frame's function, in the profile's strings. See struct source_line. */
struct naming {
    const char *name, *scope, *home;
};

/* `namings` has one for each frame. The stacks and samples must be complete. */
void profile_find_functions(Profile *profile, const struct naming *namings);
