/* Where an instruction leads, which is quicker to find than what it does. */
#pragma once

#include "base/cursor.h"

struct branch {
    uint32_t length;
    uint32_t target; /* the offset to which a direct jump or branch goes, or 0 */
    bool jumps, leaves;
};

/* The offset is within the code. */
struct branch arch_branch_at(struct cursor code, uint32_t offset);
