/* The header of `dtrace -h`. */
#pragma once

#include "dscript/target.h"

/* NULL if there is none of that name. */
const struct dtarget *target_find(const char *name);

GString *header_write(const dscript *script, const struct dtarget *target, GError **error);
