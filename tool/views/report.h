/* Where the time went, for a person or a program. docs/report.md describes both. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* With `by_thread`, spans and instants have a row for each thread. */
void report_text(const Profile *profile, bool by_thread, FILE *out);
void report_json(const Profile *profile, bool by_thread, FILE *out);
