/* A profile's spans and instants, added up by name. */
#pragma once

#include "profile/profile.h"

struct span_total {
    const char *name;
    const struct thread *thread; /* NULL unless by thread */
    uint64_t count, unfinished, end_lost;
    uint64_t total, self, median, p99, max; /* of those that are not unfinished */
    uint64_t covered;                       /* for how much of the profile any of them was open */
};

/* Arrays of struct span_total, thread by thread and largest first. Instants have only a count. */
GArray *span_totals(const Profile *profile, bool by_thread);
GArray *instant_totals(const Profile *profile, bool by_thread);
