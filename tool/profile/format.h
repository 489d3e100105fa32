/* What the writer and the loader agree on. docs/format.md describes the whole. */
#pragma once

enum {
    RECORDING_VERSION = 2,
    CPU_MODE_KERNEL = 1,
    CPU_MODE_USER = 2,
    MAX_PACKET = 16 << 20, /* and what a compressed one holds */
    MAX_INFLATION = 100,   /* a compressed packet is padded, if it would hold more times its size */
};

/* A raw blob of JSON objects, one to a line. A later key replaces an earlier one. */
#define FACTS_BLOB "unspool.facts"
#define SAMPLES_BLOB "unspool.samples"

/* Perfetto tells modules apart by build id, so those without one get this and a number. */
#define MADE_UP_BUILD_ID "unspool:"

/* Counters of a process's bytes. Each record has one of these arguments. */
#define MEMORY_CATEGORY "unspool"
#define MEMORY_COUNTER "memory"

enum memory_series {
    MEMORY_RESIDENT,
    MEMORY_PEAK, /* was resident at some moment since the last reading */
    MEMORY_HEAP,
    MEMORY_SERIES_COUNT
};

static inline const char *memory_series_name(enum memory_series series)
{
    static const char *const names[MEMORY_SERIES_COUNT] = {"resident", "peak", "heap"};
    return names[series];
}
