#pragma once

#include "profile/profile.h"

/* The profile in pprof's format, gzipped as that format requires. */
GBytes *pprof_encode(const Profile *profile);
