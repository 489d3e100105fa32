/*
 * A perf event on each thread and CPU, which new threads inherit, and a ring for each CPU. The
 * kernel lets threads share a ring in no other way, but for the privileged: they may open one event
 * on each CPU for a whole cgroup.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "capture/perf/records.h"

enum {
    PERF_LARGEST_COPY = 65528 - 256, /* a record's size must fit in 16 bits */
    PERF_LEAST_RING_FOR_COPIES = 32 << 10,
};

struct backlog;
struct perf_events;

struct perf_request {
    struct perf_event_attr attributes; /* with a watermark of 0, a quarter of the ring wakes us */
    pid_t pid;
    size_t ring_size; /* 0 if nothing is written, and then each thread needs one event. It shrinks
                         to fit the limit on locked memory, and so do copies of stacks */
    int program;      /* a BPF program that takes the samples in the kernel's place, or 0 */
    pid_t only_tid;   /* or 0 for all threads */
    bool leaves_room; /* takes at most half of that limit, since other rings will follow */
    const struct perf_events
        *rings_of;            /* or NULL. It then has none of its own, and is not drained */
    unsigned samples_in_ring; /* how many copies a ring must hold, if not the usual */
    const char *cgroup;       /* or NULL. Its folder, if they are for all that runs in it */
};

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page; /* NULL if the CPU is offline */
};

struct perf_events {
    struct perf_event_attr attributes;
    int program;
    struct perf_ring *rings;
    bool owns_rings;
    size_t cpu_count, ring_size;
    char *cgroup;
    ino_t cgroup_inode;
    GArray *all;
    guint last_kept;     /* of those, when the finished ones were last closed */
    uint64_t opened;     /* ever */
    GHashTable *openers; /* an event's id to the thread that it was opened on */
    GArray *threads;     /* those threads, until the engine takes them */
    int poller;
    void *scratch;           /* for a record that wraps round its ring */
    struct backlog *backlog; /* or NULL */
};

/* Where every request starts from. The event is disabled. */
struct perf_event_attr perf_software_event(enum perf_sw_ids which);

/* Whether so many threads would take too many descriptors, and too much of the kernel's memory. */
bool perf_events_would_abound(size_t thread_count);

bool perf_events_open(struct perf_events *events, const struct perf_request *request,
                      GError **error);
void perf_events_close(struct perf_events *events);

/* Opens them on another process too, appending to `threads`. They too must be enabled. */
bool perf_events_add(struct perf_events *events, pid_t pid, GError **error);

void perf_events_enable(struct perf_events *events, bool enabled);

typedef void perf_handler(void *context, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu);

/* False if there is not enough locked memory. The descriptor stays the caller's. */
bool perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Returns `bytes`. */
void *perf_ring_read(const struct perf_ring *ring, uint64_t position, void *bytes, size_t size);

/* For a ring that is no CPU's. */
void perf_ring_drain(const struct perf_ring *ring, perf_handler *handle, void *context);

/* Hands over the records written so far, in order of time. */
void perf_events_drain(struct perf_events *events, perf_handler *handle, void *context);
