/*
 * ZGC and Shenandoah move objects while threads run, and mend the references to them later. So a
 * reference is put right as the JVM's own barriers would do it. The object may move again at any
 * time: what was read of it counts only if the same way still leads there afterwards.
 */
#pragma once

#include "runtimes/hotspot/vm.h"

struct forwarding {
    const struct hotspot_vm *vm;
    enum {
        FORWARDING_NONE, /* objects move only while all threads stand still */
        FORWARDING_IN_HEADER,
        FORWARDING_Z_SINGLE,
        FORWARDING_Z_GENERATIONS,
    } kind;

    /* The rest is for ZGC. With one generation, that counts as the young one. */
    uint64_t offset_mask;
    struct z_generation {
        uint64_t table;   /* of what is being moved, or was last, with a word for each granule */
        uint64_t colours; /* the address of a mask that tells which references are up to date */
    } young, old;
    enum hotspot_field users, size; /* of one page's entry there */
};

/* Once the JVM has started. False if its collector's ways are not known. */
bool forwarding_open(struct forwarding *self, const struct hotspot_vm *vm);

/* Where the object is now. 0 for null, and UNSETTLED if that cannot be told. */
uint64_t forwarding_follow(const struct forwarding *self, uint64_t reference);

#define UNSETTLED UINT64_C(8) /* an address at which nothing can be read */

/* A number that changes whenever references change their meaning. */
uint64_t forwarding_phase(const struct forwarding *self);
