/* The `#pragma D` lines of a .d file. */
#pragma once

#include "dscript/lexer.h"

/* Applies each `#pragma D` among the directives to a script whose providers have been read. */
bool apply_pragmas(dscript *script, const GArray *directives, GError **error);
