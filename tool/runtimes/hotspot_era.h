/*
 * HotSpot frees compiled code and classes and reuses their addresses, and a copied stack is unwound
 * some milliseconds late. How do we know that what is at an address now was there at the sample?
 *
 * Whatever a stack refers to cannot be freed until the JVM has looked at the stacks again, and it
 * counts the times that it does. An era is the time for which such a counter stands still. What was
 * on a stack in this era is still there, so one read of the counter vouches for all of it, even for
 * what has never been read before. After a change of era, each thing is read again when next seen.
 */
#pragma once

#include "base/clock.h"
#include "runtimes/hotspot_vm.h"

struct era {
    uint64_t counter; /* its address. Without one, each look starts a new era. */
    uint64_t count;   /* to begin with, the value that the JVM starts from */
    uint64_t since;
};

static inline void era_update(struct era *era, const struct hotspot_vm *vm)
{
    uint64_t count = era->count + 1;
    if (era->counter && !PROCESS_READ(hotspot_process(vm), era->counter, &count))
        return;
    if (count != era->count)
        *era = (struct era){era->counter, count, clock_now()};
}

/* The moment of a sample, and whether what its stack refers to is being held in place. */
struct moment {
    uint64_t time;
    bool is_held;
};

/* When something is first known to have been there, and the last sample that referred to it. */
struct sightings {
    uint64_t first, last;
};

#define NO_SIGHTINGS ((struct sightings){UINT64_MAX, 0})

/* Whether what was read earlier holds for this moment, without another look. */
static inline bool era_vouches(const struct era *era, struct sightings sightings,
                               struct moment moment)
{
    return era->since <= MIN(sightings.last, moment.time);
}

/* Judges something that has just been read, or found unchanged: was it there at the moment? */
static inline bool era_admits(struct era *era, const struct hotspot_vm *vm,
                              struct sightings *sightings, struct moment moment)
{
    if (!moment.is_held && sightings->first > moment.time) {
        era_update(era, vm);
        if (era->since > moment.time) {
            sightings->first = MIN(sightings->first, clock_now());
            return false;
        }
    }
    *sightings = (struct sightings){MIN(sightings->first, moment.time), moment.time};
    return true;
}
