/* Samples that the file has as one, for a run of periods. */
#pragma once

#include "profile/profile.h"

struct run {
    guint sample;     /* an index. Its time is that of its last period */
    uint64_t spacing; /* between its periods */
};

/*
 * Spreads each over its time, for the views and filters that go by that: as a sample for each
 * period, or if those would be very many, for every few. The samples are left out of order.
 */
void profile_spread_runs(Profile *profile, const GArray *runs);
