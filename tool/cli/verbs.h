#pragma once

#include "cli/verb.h"

extern const struct verb *const verbs[]; /* up to a NULL */

/* Or NULL. */
const struct verb *verb_named(const char *name);
