/*
 * One thread's use of a path that is taken too often to be watched all the time. The runtime's
 * counters say how much went through it, and short bursts of hits say who that was.
 *
 * While calls are few, each is seen. Otherwise a burst must begin at a random call, not at a random
 * time, or whoever allocates first after a lull would get too much. So the counters are read twice
 * in quick succession, each millisecond, and the chance of a burst goes by their difference.
 */
#pragma once

#include "base/clock.h"
#include "capture/alloc/burst.h"
#include "process/process.h"

#define METER_INTERVAL MILLISECOND

struct metered_path;

/* NULL, with an errno value in `failure`, if the breakpoint cannot be had. */
struct metered_path *metered_path_new(struct process thread, const struct slow_path *path,
                                      struct hit_queue *queue, int poller, int *failure);
void metered_path_free(struct metered_path *self);

/* Until then, calls that are not seen are not counted. */
void metered_path_set_counters(struct metered_path *self, uint64_t address);

/* These come once in each interval, in this order. Returns whether a glance has begun. */
bool metered_path_begin_glance(struct metered_path *self);

/* Leaves it open, and returns true, if the thread needs our CPU to move on. */
bool metered_path_end_brief_glance(struct metered_path *self);

/* Returns whether a burst has begun. */
bool metered_path_end_glance(struct metered_path *self);

/* Then this passes on the hits. Returns false if the path is idle. */
bool metered_path_follow(struct metered_path *self);

/* In between, when a ring is filling. Returns whether each call is being seen. */
bool metered_path_drain(struct metered_path *self);

/* Whether the thread last ran where we do, as far as that matters. */
bool metered_path_shares_cpu(struct metered_path *self);

/* Whether it has not been taken for a good while. */
bool metered_path_is_idle(const struct metered_path *self);
