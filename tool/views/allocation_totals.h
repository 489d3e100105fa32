/* What only allocations can say: how fast they were made, and of which types. */
#pragma once

#include "profile/profile.h"

struct allocation_rate {
    uint64_t samples, bytes;
    double bytes_per_second;
};

/* Whatever the profile's measure is. */
struct allocation_rate allocation_rate(const Profile *profile);

struct type_total {
    const char *name;
    uint64_t bytes;
    double objects;
};

/* An array of struct type_total for the profile's measure, largest first. Time has none. */
GArray *type_totals(const Profile *profile);

/* How many it stands for. One whose size is unknown stands only for itself. */
static inline double objects_of(const struct profile_allocation *allocation)
{
    return allocation->size ? MAX((double)allocation->sample.weight / (double)allocation->size, 1)
                            : 1;
}
