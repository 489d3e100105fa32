/* The options of `record` for a recording that goes on for days. */
#pragma once

#include "cli/verb.h"
#include "output/archive.h"

extern const Option series_options[];

/* Checks what was given, and fills in all but the path. The caller frees the pusher. */
bool series_prepare(struct archive_options *files, GError **error);
