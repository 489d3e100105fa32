/*
 * A collector frees and moves code, and a copied stack is unwound some milliseconds late. How do we
 * know that what is at an address now was there at the sample?
 *
 * Whatever a stack refers to stays put until the collector has looked at the stacks again, and it
 * counts the times that it does. An epoch is the time for which such a counter stands still. What
 * was on a stack in this epoch is still there, so one read of the counter vouches for all of it,
 * even for what has never been read before. After a change of epoch, each thing is read again when
 * next seen.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/clock.h"

/* The moment of a sample, and whether what its stack refers to is being held in place. */
struct moment {
    uint64_t time;
    bool is_held;
};

/* When something is first known to have been there, and the last sample that referred to it. */
struct seen_range {
    uint64_t first, last;
};

#define NEVER_SEEN ((struct seen_range){UINT64_MAX, 0})

/* Whether what was read earlier holds for this moment, without another look. */
static inline bool seen_in_epoch(struct seen_range seen, uint64_t epoch_start, struct moment moment)
{
    return epoch_start <= MIN(seen.last, moment.time);
}

/* Whether only the epoch can say that something was there at the moment. */
static inline bool seen_too_late(struct seen_range seen, struct moment moment)
{
    return !moment.is_held && seen.first > moment.time;
}

/* Judges something that has just been read, or found unchanged, by an epoch that is as fresh. */
static inline bool seen_again(struct seen_range *seen, uint64_t epoch_start, struct moment moment)
{
    if (seen_too_late(*seen, moment) && epoch_start > moment.time) {
        seen->first = MIN(seen->first, clock_now());
        return false;
    }
    *seen = (struct seen_range){MIN(seen->first, moment.time), moment.time};
    return true;
}
