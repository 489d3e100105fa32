/* The options of `record` for a recording that goes on for days. */
#pragma once

#include "push/pusher.h"

typedef struct series {
    double seconds;
    int keep;
    struct push_options push;

    /* From series_prepare(). */
    uint64_t period; /* 0 for a single file */
    Pusher *pusher;  /* or NULL */
} Series;

#define SERIES_INIT            \
    {                          \
        -G_MAXDOUBLE, G_MININT \
    }

void series_clear(Series *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Series, series_clear)

/* A new table: the entries, and then these. */
GOptionEntry *series_add_options(Series *series, const GOptionEntry *entries);

/* Checks what was given, and fills in the rest. */
bool series_prepare(Series *series, GError **error);
