/* Where the time went, for a person or a program. See docs/report.md and docs/json.md. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "views/line_totals.h"

/* With `by_thread`, spans and instants have a row for each thread. `listings` may be NULL. */
void report_text(const Profile *profile, bool by_thread, char **source_folders, FILE *out);
void report_json(const Profile *profile, bool by_thread, const GArray *listings, FILE *out);

struct source_options {
    char **folders;        /* in which to look first; or NULL */
    const char *recording; /* a source file that is newer than this may have changed */
};

void report_lines(const Profile *profile, const GArray *listings,
                  const struct source_options *options, FILE *out);
