/* The records in a perf ring, as perf_event_open(2) lays them out for perf_software_event(). */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* What ends each record but a sample, and starts a sample. */
struct perf_identity {
    uint32_t pid, tid;
    uint64_t time, id;
};

struct mmap_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
};
