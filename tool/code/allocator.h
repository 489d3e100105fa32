/*
 * A runtime's allocator has slow paths, which it takes once for each buffer or large object. So the
 * calls of those functions are already samples by bytes, and a hardware breakpoint can see them.
 */
#pragma once

#include "code/source.h"
#include "code/stack.h"

enum {
    MAX_SLOW_PATHS = 4, /* as many as a thread has breakpoints */
    NOT_STARTED = -1,
};

/* What a runtime keeps count in, for one thread. */
struct allocation_counters {
    uint64_t words[8];
};

/* What went through a path between two readings of those. */
struct allocation_tally {
    double calls, bytes;
};

struct slow_path;

struct slow_call {
    const struct slow_path *path;
    const struct snapshot *snapshot; /* from a millisecond or so ago */
    uint64_t *carried;               /* the thread's own, for all paths; it starts as 0 */
};

/* Its functions run on another thread than the source's, so they go by their arguments alone. */
struct slow_path {
    uint64_t address;
    uint64_t (*bytes)(const struct slow_call *call); /* that it stands for */
    int operand;       /* for that: the register that has the size, or leads to it */
    bool calls_malloc; /* and so is not needed where that is sampled */

    /* The rest is for a path that is too busy to be watched all the time. */
    struct allocation_tally (*tally)(const struct allocation_counters *before,
                                     const struct allocation_counters *after, double remembered[2]);
    uint64_t quantum;       /* unless 0, calls are not counted, but reckoned at these bytes each */
    uint64_t other_address; /* or 0: another way that the same counters take in */
};

/* The `bytes` of a path that is taken for each object. */
static inline uint64_t slow_call_operand(const struct slow_call *call)
{
    return call->snapshot->registers.value[call->path->operand];
}

struct allocated_object {
    uint64_t size; /* or 0 */
    char *type;    /* or NULL */
};

struct allocator {
    const char *heap; /* what to call it in a notice */

    /* Returns how many it has filled in, or NOT_STARTED. */
    int (*find_paths)(struct source *source, struct slow_path *paths);

    /* Tells of a call. False if it was no allocation of the program's, but the collector's. */
    bool (*read_call)(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack, struct allocated_object *object);

    /* If any path has a tally: where the counters of a call's thread are, or 0. */
    uint64_t (*find_counters)(struct source *source, const struct snapshot *snapshot);

    /* Optional, with `is_for_attaching`: why launching does not see this build's either, or NULL.
     */
    const char *(*launch_refusal)(const struct source *source);

    bool shuns_helpers;    /* only threads that run the language are watched */
    const char *refusal;   /* in place of those: why it cannot be watched */
    bool is_for_attaching; /* launching sees it by other means */
};

/* The nth argument of a function that has just been called, from 1. */
#define ARGUMENT(snapshot, n) ((snapshot)->registers.value[REGISTER_ARGUMENT_##n])
