/* A code object's table of lines, which has had three formats. */
#pragma once

#include <glib.h>

#include "base/cursor.h"
#include "base/range.h"

enum {
    CODE_UNIT = 2 /* the bytes of an instruction */
};

struct line_range {
    struct range units;
    uint32_t line; /* or 0 */
};

/* A sorted array of struct line_range. A table that `is_cut` says nothing of what came after. */
GArray *cpython_decode_lines(unsigned minor, struct cursor table, bool is_cut, uint32_t first_line);
