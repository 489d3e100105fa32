/* Narrows a profile to the part that the user asks about, before any view sees it. */
#pragma once

#include <math.h>

#include "profile/profile.h"

/* Each list is NULL, or patterns of which any may match. */
typedef struct filter {
    char **processes, **threads, **spans, **focus, **hide;
    double from, to; /* in seconds from the start */
} Filter;

#define FILTER_INIT ((Filter){.to = INFINITY})

/* Returns a line for the user about each thing that matched nothing. */
GPtrArray *profile_filter(Profile *profile, const Filter *filter);

/*
 * The names that the patterns choose, as a set, from a set of the profile's strings. A pattern that
 * is one of the names means that name, since `*` is a function too; in any other, * and ? are
 * wildcards. One that chooses nothing adds a line about this `kind` of name to `remarks`.
 */
GHashTable *choose_names(GHashTable *names, char **patterns, const char *kind, GPtrArray *remarks);

/* The same, from the profile's functions. */
GHashTable *choose_functions(const Profile *profile, char **patterns, GPtrArray *remarks);
