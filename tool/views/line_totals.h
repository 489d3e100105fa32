/* The samples of some functions, added up by source line. */
#pragma once

#include "profile/profile.h"

struct line_total {
    uint32_t line; /* 0 if unknown */
    uint64_t self, total;
};

/* What one function has in one file. */
struct listing {
    const char *function, *file; /* the file is NULL if unknown */
    uint64_t self, total;
    GArray *lines; /* of struct line_total, in order */
};

/* An array of struct listing, largest first. `functions` is a set of the profile's names. */
GArray *line_totals(const Profile *profile, GHashTable *functions);
