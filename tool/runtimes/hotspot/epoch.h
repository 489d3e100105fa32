/*
 * HotSpot frees compiled code and classes and reuses their addresses, and a copied stack is unwound
 * some milliseconds late. How do we know that what is at an address now was there at the sample?
 *
 * Whatever a stack refers to cannot be freed until the JVM has looked at the stacks again, and it
 * counts the times that it does. An epoch is the time for which such a counter stands still. What
 * was on a stack in this epoch is still there, so one read of the counter vouches for all of it,
 * even for what has never been read before. After a change of epoch, each thing is read again when
 * next seen.
 */
#pragma once

#include "base/clock.h"
#include "runtimes/hotspot/vm.h"

struct epoch {
    uint64_t counter; /* its address. Without one, each look starts a new epoch. */
    uint64_t count;   /* to begin with, the value that the JVM starts from */
    uint64_t since;
};

static inline void epoch_update(struct epoch *epoch, const struct hotspot_vm *vm)
{
    uint64_t count = epoch->count + 1;
    if (epoch->counter && !PROCESS_READ(hotspot_process(vm), epoch->counter, &count))
        return;
    if (count != epoch->count)
        *epoch = (struct epoch){epoch->counter, count, clock_now()};
}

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
static inline bool epoch_confirms(const struct epoch *epoch, struct seen_range seen,
                                  struct moment moment)
{
    return epoch->since <= MIN(seen.last, moment.time);
}

/* Judges something that has just been read, or found unchanged: was it there at the moment? */
static inline bool epoch_allows(struct epoch *epoch, const struct hotspot_vm *vm,
                                struct seen_range *seen, struct moment moment)
{
    if (!moment.is_held && seen->first > moment.time) {
        epoch_update(epoch, vm);
        if (epoch->since > moment.time) {
            seen->first = MIN(seen->first, clock_now());
            return false;
        }
    }
    *seen = (struct seen_range){MIN(seen->first, moment.time), moment.time};
    return true;
}
