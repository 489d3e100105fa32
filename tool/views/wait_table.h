/* The report's part on waits. See docs/report.md and docs/json.md. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "views/wait_totals.h"

/*
 * Prints at most `height` lines, and returns how many. It leaves room for the user's hottest code
 * if the program mostly ran. `folders` hold sources, and may be NULL.
 */
int wait_table_print(const WaitTotals *totals, char **folders, int height, FILE *out);

/* The keys to add to a report. */
json_t *waits_json(const Profile *profile);
