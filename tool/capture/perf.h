/* What the engines on perf events share: following threads and mappings, and falling back on
 * pauses. */
#pragma once

#include "capture/handover.h"
#include "capture/perf_events.h"

struct perf_engine {
    struct engine engine;
    const char *name_with_pauses;
    void (*drain)(struct perf_engine *self); /* handles all that has been written so far */
    struct capture_plan plan;
    struct perf_events events;
    GHashTable *threads; /* by tid */
    struct handover *handover;
    struct pauser *pauser; /* the handover's, or one that samples blocked threads */
    uint64_t thread_count;
    uint64_t accounted; /* samples that were delivered or counted as lost */
};

extern const struct engine_ops perf_engine_ops;

/* Makes a perf engine, which takes the events. `self` starts a block from g_malloc(). */
void perf_engine_init(struct perf_engine *self, const struct capture_plan *plan,
                      const struct perf_events *events);

/* Adds a handover, if threads can be paused here. */
void perf_engine_assist(struct perf_engine *self, uint64_t copy_size);

/* For perf_events_drain(), with the engine as its context. */
perf_handler perf_engine_handle;

/*
 * Whether a copy is to be used, once it has lost any registers that mean nothing. `event` is the id
 * of the one that took it, or 0 if a second copy of the same moment does no harm.
 */
bool perf_engine_admit(struct perf_engine *self, struct snapshot *snapshot, uint64_t event,
                       bool in_kernel);

/* How many more periods of CPU time the threads have used than this, unless it could be noise. */
uint64_t perf_engine_unexplained(const struct perf_engine *self, uint64_t explained);
