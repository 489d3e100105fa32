/* Keeps work that can be put off, such as reading a list again, to a share of the time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/clock.h"

#define RATE_LIMIT_SHARE 20 /* one part in */
#define RATE_LIMIT_BURST (20 * MILLISECOND)

/* Zero is a full rate limit. */
struct rate_limit {
    uint64_t repaid_at; /* when the work done so far will have been a fair share */
};

static inline bool rate_limit_allows(const struct rate_limit *rate_limit, uint64_t now)
{
    return rate_limit->repaid_at <= now + RATE_LIMIT_BURST * RATE_LIMIT_SHARE;
}

static inline void rate_limit_spend(struct rate_limit *rate_limit, uint64_t started)
{
    rate_limit->repaid_at =
        MAX(rate_limit->repaid_at, started) + (clock_now() - started) * RATE_LIMIT_SHARE;
}
