/* Has the kernel run a program at places in a file, for one process. */
#pragma once

#include "process/process.h"

enum link_kind {
    LINK_PER_FILE,  /* lasts as long as the process, but sets no new trap without its main thread */
    LINK_PER_PLACE, /* lasts as long as the thread that it was made for */
};

/* The best that this kernel has. */
enum link_kind link_kind_here(void);

/* False if this process lacks the privilege to make them. */
bool links_are_allowed(enum link_kind kind);

/* What the programs have to be loaded as. */
int link_attach_type(enum link_kind kind);

struct places {
    int file, program;
    GArray *offsets, *semaphores, *ids; /* of uint64_t, in step */
};

/*
 * Enables the places in turn, and raises their semaphores, on all threads of a process, whenever it
 * has the file mapped. Adds to `links` the descriptors whose closing undoes that. Returns 0 or an
 * errno value, and may have added some either way.
 */
int links_open(enum link_kind kind, const struct places *places, struct process thread,
               GArray *links);
