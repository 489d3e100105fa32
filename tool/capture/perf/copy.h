/* A perf sample that has the thread's registers and a copy of the top of its stack. */
#pragma once

#include "capture/perf/records.h"
#include "unwind/snapshot.h"

/* What ends such a record. Unless more was asked for, it follows the identity. */
struct perf_copy {
    uint64_t abi;
    /* Unless the abi is none: */
    uint64_t registers[REGISTER_COUNT];
    uint64_t room;
    uint8_t stack[]; /* followed by how much of it was filled */
};

static inline const void *perf_sample_rest(const struct perf_event_header *record)
{
    return (const char *)(record + 1) + sizeof(struct perf_identity);
}

void perf_ask_for_copies(struct perf_event_attr *attributes);

/* The snapshot points to `window`, and that into the record. */
struct snapshot perf_copy_snapshot(const struct perf_identity *identity,
                                   const struct perf_copy *record, struct stack_window *window);
