#pragma once

#include <glib.h>

/*
 * Makes the values of --probe, which may be NULL, into the list that usp_patterns_match() takes.
 * A provider or a name that is left out matches all. Returns NULL if one cannot be a pattern.
 */
char *probe_patterns_join(char **values, GError **error);
