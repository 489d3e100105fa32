/* What a recording is written from. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/frame.h"

struct recorded_module {
    uint32_t id;
    const char *path;
    GBytes *build_id; /* or NULL */
};

struct recorded_frame {
    uint32_t id, module;
    uint64_t address;
    const char *name;
    enum frame_kind kind;
    enum frame_tier tier;
};

struct recorded_sample {
    uint64_t time;
    uint32_t pid, tid, stack;
    int cpu; /* or UNKNOWN_CPU */
    bool in_kernel, is_waiting;
    uint64_t task; /* or 0 */
    enum wait_kind wait;
    uint64_t periods; /* at least 1; the last is at `time` */
    uint64_t spacing; /* between them */
};

struct recorded_allocation {
    uint64_t time;
    uint32_t pid, tid, stack;
    uint64_t bytes;
    uint64_t size, block, task; /* or 0 */
    const char *type;           /* or NULL */
};
