/* Keeps work that can be put off, such as reading a list again, to a share of the time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/clock.h"

#define RATION_SHARE 20 /* one part in */
#define RATION_BURST (20 * MILLISECOND)

/* Zero is a full ration. */
struct ration {
    uint64_t repaid_at; /* when the work done so far will have been a fair share */
};

static inline bool ration_allows(const struct ration *ration, uint64_t now)
{
    return ration->repaid_at <= now + RATION_BURST * RATION_SHARE;
}

static inline void ration_spend(struct ration *ration, uint64_t started)
{
    ration->repaid_at = MAX(ration->repaid_at, started) + (clock_now() - started) * RATION_SHARE;
}
