/* Each sample's stack in full, as a debugger prints it. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void print_backtraces(const Profile *profile, FILE *out);
