/* Text in columns, for a terminal. */
#pragma once

#include <stdio.h>

enum {
    PAGE_WIDTH = 80
};

/* Prints at most `width` columns, leaving out the middle if need be. Returns how many it used. */
int print_fitted(FILE *out, const char *text, int width);

/* Prints exactly `width` columns. */
void print_padded(FILE *out, const char *text, int width);
