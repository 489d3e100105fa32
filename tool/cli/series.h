/* The options of `record` for a recording that goes on for days. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct series {
    double seconds;
    int keep;

    /* From series_prepare(). */
    uint64_t period; /* 0 for a single file */
} Series;

#define SERIES_INIT            \
    {                          \
        -G_MAXDOUBLE, G_MININT \
    }

/* A new table: the entries, and then these. */
GOptionEntry *series_add_options(Series *series, const GOptionEntry *entries);

/* Checks what was given, and fills in the rest. */
bool series_prepare(Series *series, GError **error);
