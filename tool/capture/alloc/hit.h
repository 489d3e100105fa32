/* A call of a slow path, as a breakpoint saw it. */
#pragma once

#include <glib.h>

#include "capture/perf/copy.h"
#include "code/allocator.h"

enum {
    HITS_IN_RING = 8,
    HIT_RING_BYTES = HITS_IN_RING << 16, /* it shrinks to fit the limit on locked memory */
    /* A hit costs the thread 2 to 20 microseconds, the most in nested virtual machines. */
    AFFORDABLE_HITS = 1500, /* in a second, at the usual interval */
};

struct hit {
    struct snapshot snapshot; /* with no registers, for bytes that were only counted */
    struct stack_window window;
    double bytes;        /* that it stands for, which may be none if it */
    bool wants_counters; /* is to tell where those of its thread are */
    uint8_t stack[];
};

/* Hits on their way to the sampling thread. */
struct hit_queue {
    GPtrArray *hits;
    size_t size;
    uint64_t lost;
    uint64_t interval;
};

/* Of a disabled event that takes a copy at each call, and goes when the thread calls exec. */
struct perf_event_attr breakpoint_attributes(uint64_t address);

/* A block from g_malloc(). */
struct hit *hit_new(const struct snapshot *snapshot, double bytes);

/*
 * Keeps about one call for each interval of bytes, without bias. Returns what this one is to stand
 * for, or 0. `due` starts as 0.
 */
double hit_thin(double bytes, uint64_t interval, double *due);

/* Takes the hit. */
void hit_queue_add(struct hit_queue *queue, struct hit *hit);
