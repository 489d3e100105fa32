/* Decides which of a profile's functions are the user's. */
#pragma once

#include "profile/profile.h"

/* By their origins. If hardly any sample has such code, the application's stands in. */
void profile_find_own_code(Profile *profile);

/* By the user's folders and files. One that holds no function adds a line to `remarks`. */
void profile_choose_own_code(Profile *profile, char **paths, GPtrArray *remarks);
