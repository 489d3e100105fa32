/* A stretch of addresses, without its end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}
