/* As much of an instruction as spread.c needs. One file per architecture. */
#pragma once

#include "base/cursor.h"

struct v8_branch {
    uint32_t length;
    uint32_t target; /* the offset to which a direct jump or branch goes, or 0 */
    bool jumps, leaves;
};

/* The offset is within the code. */
struct v8_branch v8_branch_at(struct cursor code, uint32_t offset);
