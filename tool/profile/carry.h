/* Follows live blocks through a recording that comes as a file for each period. */
#pragma once

#include "profile/profile.h"

/*
 * Adds to a period the blocks of the one before, which may be NULL, that it does not release. Those
 * of a process that has ended, and has no samples in it, are left behind, unless it is
 * `spared_pid`. So are all if a period is missing or damaged, since a lost release would look like
 * a leak.
 */
void profile_carry_blocks(Profile *period, const Profile *before, uint64_t spared_pid);
