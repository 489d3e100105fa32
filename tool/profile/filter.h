/* Narrows a profile to the part that the user asks about, before any view sees it. */
#pragma once

#include <math.h>

#include "profile/profile.h"

/* Each list is NULL, or patterns of which any may match. */
typedef struct filter {
    char **processes, **threads, **spans, **focus, **hide;
    char **activities; /* by activity_name() */
    char **own;        /* paths */
    gboolean own_only;
    double from, to; /* in seconds from the start */
    enum measure measure;
} Filter;

#define FILTER_INIT ((Filter){.to = INFINITY})

/* Returns a line for the user about each thing that matched nothing. */
GPtrArray *profile_filter(Profile *profile, const Filter *filter);
