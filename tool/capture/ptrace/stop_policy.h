/* For one thread: how often it may be stopped, and which of its stops are fair samples. */
#pragma once

#include "capture/thread_watch.h"
#include "supervisor/stop.h"

struct tick_time {
    uint64_t due, begun;
};

struct stop_policy {
    struct tick_time tick;
    uint64_t least_lateness, turns_at_stop;
    struct coincidences {
        uint64_t call; /* its pc, or 0 for all places outside the kernel */
        unsigned count;
    } coincidences[8];
    uint64_t usual_cost, repaid_at;
    unsigned overruns;

    /* The thread's CPU time, in nanoseconds. */
    uint64_t first_clock, believed_clock;
    uint64_t charged_to_kernel, stop_count;
    uint64_t first_in_kernel, in_kernel, read_at; /* by the kernel's own ticks */
};

enum stop_place {
    PLACE_RUNNING, /* where the tick found it on a CPU */
    PLACE_UNFAIR,  /* chosen by the scheduler or the stop itself, which favour system calls */
    PLACE_WAITING, /* where it had been asleep */
};

void stop_policy_init(struct stop_policy *self, struct process thread, const struct schedule *now);

/* Until then, its stops have taken their share of its time. */
uint64_t stop_policy_allows_from(const struct stop_policy *self);

void stop_policy_put_off(struct stop_policy *self, uint64_t until);

/* Notes a request. Returns for how long the thread may be held. */
uint64_t stop_policy_ask(struct stop_policy *self, struct tick_time tick);

/* May decide that it was not in the kernel after all. */
enum stop_place stop_policy_judge(struct stop_policy *self, struct stop *stop,
                                  const struct schedule *asked, const struct schedule *stopped);

/* At its release. `was_in_time` is false if the supervisor had let it go already. */
void stop_policy_charge(struct stop_policy *self, const struct stop *stop, enum stop_place place,
                        const struct schedule *stopped, bool was_in_time, bool has_read_heap);
