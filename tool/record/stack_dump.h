/* One stack from each thread of a running process, now. */
#pragma once

#include "profile/profile.h"

/* A profile with a sample for each thread. Appends to `notices` what the runtimes have to say. */
Profile *stack_dump(pid_t id, GPtrArray *notices, GError **error);
