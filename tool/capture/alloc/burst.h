/* A breakpoint on one thread, which takes itself off after a few hits even if we are not there. */
#pragma once

#include "capture/alloc/hit.h"
#include "capture/perf/events.h"

struct burst {
    pid_t tid;
    const struct slow_path *path;
    struct perf_ring ring;
    struct {
        int fd; /* or -1 */
        uint64_t id;
    } events[2];          /* for each of the path's addresses. The first starts and stops both */
    bool is_ready;        /* they have not been used */
    unsigned left;        /* of its hits, as far as the ring has told */
    uint64_t first_delay; /* how long the thread ran before the first of them */
};

/* `poller` becomes ready when half of the hits are in. Returns 0 or an errno value. */
int burst_open(struct burst *burst, pid_t tid, const struct slow_path *path, int poller);
void burst_close(struct burst *burst);

/* For the next HITS_IN_RING calls; quickly, if it has been disarmed. Both return as above. */
int burst_arm(struct burst *burst);
int burst_disarm(struct burst *burst);

/* Appends a struct hit for each call so far, which stands for that call alone. */
void burst_drain(struct burst *burst, GPtrArray *hits);
