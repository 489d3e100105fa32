/* Each sample's stack in full, as a debugger prints it. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void print_backtraces(const Profile *profile, FILE *out);

/* Of struct task_group. A sample's tid, less 1, says which of them it gives the frames of. */
void print_tasks(const GArray *groups, const Profile *profile, FILE *out);
