/* The kernel's side of the perf engine: an event on each thread and CPU, and a ring for each CPU.
 */
#pragma once

#include <linux/perf_event.h>

#include "capture/engine.h"

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page; /* NULL if the CPU is offline */
};

struct perf_events {
    struct perf_event_attr attributes;
    int program; /* the BPF program that takes the samples, or -1 */
    struct perf_ring *rings;
    size_t cpu_count, ring_size;
    GArray *fds;
    GHashTable *openers; /* an event's id to the thread that it was opened on */
    GArray *threads;     /* those threads, until the engine takes them */
    int poller;
    void *scratch; /* for a record that wraps round its ring */
};

/* What ends each record but a sample, and starts a sample. */
struct perf_identity {
    uint32_t pid, tid;
    uint64_t time, id;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

bool perf_events_open(struct perf_events *events, const struct capture_plan *plan, GError **error);

/* Opens other events than the engine's, with rings of `ring_size` bytes, or less if need be. */
bool perf_events_open_as(struct perf_events *events, const struct perf_event_attr *attributes,
                         pid_t pid, size_t ring_size, GError **error);

/* Opens them on another process too, appending to `threads`. They too must be enabled. */
bool perf_events_add(struct perf_events *events, pid_t pid, GError **error);

/* As perf_events_open_as(), with a BPF program in place of the kernel's own sampling. */
bool perf_events_open_running(struct perf_events *events, const struct perf_event_attr *attributes,
                              int program, pid_t pid, size_t ring_size, GError **error);

/* An event that takes no samples, and tells only of threads that start and end. */
struct perf_event_attr perf_events_following(void);

/* That, and of their mappings and names. */
struct perf_event_attr perf_events_mapping(const struct capture_plan *plan);

/* That, with samples: what perf_events_open() asks for. */
struct perf_event_attr perf_events_attributes(const struct capture_plan *plan);

void perf_events_close(struct perf_events *events);
void perf_events_enable(struct perf_events *events, bool enabled);

/* The CPU time that the threads have used, in or out of the kernel. */
uint64_t perf_events_cpu_time(const struct perf_events *events);

typedef void perf_handler(void *context, const struct perf_event_header *record,
                          const struct perf_identity *identity, unsigned cpu);

/* Hands over the records written so far, in order of time. */
void perf_events_drain(struct perf_events *events, perf_handler *handle, void *context);
