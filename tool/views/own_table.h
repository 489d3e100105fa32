/* The first screen: the split by activity, and the user's hottest functions and lines. */
#pragma once

#include <stdio.h>

#include "views/own_totals.h"

enum {
    OWN_TABLE_MOST_LINES = 6, /* of source */
    OWN_TABLE_LEAST_HEIGHT = 12,
};

/* Prints at most `height` lines, unless that is under ten, and returns how many. */
int own_table_print(const OwnTotals *totals, int width, int height, FILE *out);
