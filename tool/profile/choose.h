/* Finds the names in a profile that the user's patterns mean. */
#pragma once

#include "profile/profile.h"

/*
 * The names that the patterns choose, as a set, from a set of the profile's strings. A pattern that
 * is one of the names means that name, since `*` is a function too; in any other, * and ? are
 * wildcards. One that chooses nothing adds a line about this `kind` of name to `remarks`.
 */
GHashTable *choose_names(GHashTable *names, char **patterns, const char *kind, GPtrArray *remarks);

/* The same, from the profile's functions, which answer to their bare and qualified names. */
GHashTable *choose_functions(const Profile *profile, char **patterns, GPtrArray *remarks);
