/* The text of the user's hottest lines, for a page that must work away from their files. */
#pragma once

#include "profile/profile.h"

struct hot_source_line {
    const char *file; /* as recorded */
    uint32_t line;
    char *text;
};

/* An array of struct hot_source_line, with the few that are hottest in all and in each activity. */
GArray *hot_source_lines(const Profile *profile);
