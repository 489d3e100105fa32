/* HotSpot counts the times that it may have freed compiled code, and classes. */
#pragma once

#include "code/epoch.h"
#include "process/read_cache.h"
#include "runtimes/hotspot/vm.h"

struct epoch {
    uint64_t counter; /* its address. Without one, each look starts a new epoch. */
    uint64_t count;   /* to begin with, the value that the JVM starts from */
    uint64_t since;
    uint64_t other_counter; /* or 0: one that also starts an epoch, and counts from 0 */
};

static inline void epoch_update(struct epoch *epoch, const struct hotspot_vm *vm)
{
    uint64_t count = epoch->count + 1;
    read_cache_empty();
    if (epoch->counter && !PROCESS_READ(hotspot_process(vm), epoch->counter, &count))
        return;
    uint64_t other = 0;
    if (epoch->other_counter && !PROCESS_READ(hotspot_process(vm), epoch->other_counter, &other))
        return;
    if (count + other != epoch->count)
        *epoch = (struct epoch){epoch->counter, count + other, clock_now(), epoch->other_counter};
}

/* Judges something that has just been read, or found unchanged: was it there at the moment? */
static inline bool epoch_allows(struct epoch *epoch, const struct hotspot_vm *vm,
                                struct seen_range *seen, struct moment moment)
{
    if (seen_too_late(*seen, moment))
        epoch_update(epoch, vm);
    return seen_again(seen, epoch->since, moment);
}
