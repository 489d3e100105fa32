/* Chooses what a profile's samples are: time, or bytes. Views then only add up their weights. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

#define MEASURE_CHOICES "time|allocated|live"

const char *measure_name(enum measure measure);

/* MEASURE_COUNT if there is none. */
enum measure measure_named(const char *name);

/* Whether it was recorded. It may still have no samples. */
bool profile_has_measure(const Profile *profile, enum measure measure);

/* A reference to an array of struct profile_sample, in order of time. */
GArray *profile_samples_of(const Profile *profile, enum measure measure);

void profile_set_measure(Profile *profile, enum measure measure);

/* Gives each allocation the time of its block's first release. */
void profile_match_releases(Profile *profile);

/* The first release of that block, or NULL. */
const struct release *profile_find_release(const Profile *profile, uint64_t block);

static inline bool allocation_counts_as(const struct profile_allocation *allocation,
                                        enum measure measure)
{
    return measure == MEASURE_LIVE ? allocation->block && allocation->released == NEVER
                                   : !allocation->is_carried;
}
