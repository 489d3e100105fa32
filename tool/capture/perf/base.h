/*
 * What the engines on perf events share: following threads and mappings, falling back on pauses,
 * and accounting for the CPU time that no sample stands for. Each engine brings its own samples.
 */
#pragma once

#include "capture/cpu_account.h"
#include "capture/perf/events.h"
#include "capture/perf/kernel_time.h"

struct perf_base {
    struct engine engine;
    const char *name_with_pauses;
    void (*drain)(struct perf_base *self); /* handles all that has been written so far */
    struct capture_plan plan;
    struct perf_events events;
    GHashTable *threads;   /* by tid */
    GHashTable *processes; /* a pid to how many of those it has */
    struct ptrace_fallback *fallback;
    struct pauser *pauser; /* the fallback's, or one that samples blocked threads */
    uint64_t drained_at, hurry_until, watchful_until;

    struct cpu_account *account;
    struct kernel_time *kernel_time; /* NULL if the events see the kernel */
    uint64_t accounted;              /* periods that were sampled, labelled or counted as lost */
    uint64_t unsampled_ends;         /* the most periods that ended threads can yet explain */
};

/* A clock that ticks as the plan says, and tells of threads and mappings. */
struct perf_event_attr perf_base_attributes(const struct capture_plan *plan);

/* Opens them on the plan's cgroup if it can. `can_yield` if pausing is an alternative. */
bool perf_base_open_events(struct perf_events *events, const struct capture_plan *plan,
                           const struct perf_request *request, bool can_yield, GError **error);

/* Takes the events. `self` starts a block from g_malloc(). */
void perf_base_init(struct perf_base *self, const struct capture_plan *plan,
                    const struct perf_events *events, void (*drain)(struct perf_base *self));

/* Adds a ptrace fallback, if threads can be paused here. */
void perf_base_assist(struct perf_base *self, uint64_t copy_size);

/* Takes any record, and ignores samples. */
void perf_base_handle(struct perf_base *self, const struct perf_event_header *record,
                      const struct perf_identity *identity);

/*
 * Whether a copy is to be used, once it has lost any registers that mean nothing. `event` is the id
 * of the clock that took it, or 0 if it stands for no CPU time.
 */
bool perf_base_admit(struct perf_base *self, struct snapshot *snapshot, uint64_t event,
                     bool in_kernel);

/* Tells how the walk of a copy went, which decides how soon to drain again. */
void perf_base_heed(struct perf_base *self, const struct walk_result *result, uint64_t time);

void perf_base_lose(struct perf_base *self, enum loss_type reason, uint64_t samples);

/* The operations that perf_base_init() gives the engine, for one that adds to them. */
void perf_base_start(struct engine *engine);
bool perf_base_add(struct engine *engine, struct process process, GError **error);
uint64_t perf_base_run(struct engine *engine);
void perf_base_let_go(struct engine *engine);
void perf_base_account(struct engine *engine);
void perf_base_stop(struct engine *engine);
void perf_base_free(struct engine *engine);
