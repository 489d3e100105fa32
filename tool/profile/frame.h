/* The words that those who name code and those who show it have in common. */
#pragma once

#include <stdint.h>

/* The numbers are Perfetto's, and are stored in recordings. */
enum frame_kind {
    FRAME_MARKER = 0, /* not code: "[signal]" or "[incomplete: ...]" */
    FRAME_NATIVE = 1,
    FRAME_KERNEL = 2,
    FRAME_INTERPRETED = 3,
    FRAME_JIT = 4,
    FRAME_KIND_COUNT
};

/*
 * How far a runtime had compiled a function when it was sampled. It belongs to the frame, not the
 * name, so that a function's samples add up across tiers. The numbers are stored in recordings.
 */
enum frame_tier {
    TIER_UNKNOWN = 0,
    TIER_INTERPRETED = 1,
    TIER_BASELINE = 2, /* compiled quickly */
    TIER_INTERMEDIATE = 3,
    TIER_OPTIMIZED = 4,
    TIER_PRECOMPILED = 5, /* ahead of time, to be replaced if it is hot */
    TIER_COUNT
};

/* The word that views show, or NULL if the tier is unknown. */
static inline const char *frame_tier_name(enum frame_tier tier)
{
    static const char *const names[TIER_COUNT] = {
        [TIER_INTERPRETED] = "interpreted",   [TIER_BASELINE] = "baseline",
        [TIER_INTERMEDIATE] = "intermediate", [TIER_OPTIMIZED] = "optimized",
        [TIER_PRECOMPILED] = "precompiled",
    };
    return names[tier];
}

/* What a thread was doing for the program. Each sample has exactly one. */
enum activity {
    ACTIVITY_CODE,
    ACTIVITY_GC,
    ACTIVITY_COMPILE,
    ACTIVITY_DISPATCH,
    ACTIVITY_KERNEL,
    ACTIVITY_WAIT,
    ACTIVITY_COUNT
};

/* As in --activity and JSON. */
static inline const char *activity_name(enum activity activity)
{
    static const char *const names[ACTIVITY_COUNT] = {"code",     "gc",     "compile",
                                                      "dispatch", "kernel", "wait"};
    return names[activity];
}

/* What a thread that is off the CPU waits for. The numbers are stored in recordings. */
enum wait_kind {
    WAIT_OTHER = 0, /* or unknown */
    WAIT_LOCK = 1,  /* or anything else that another thread must do */
    WAIT_SLEEP = 2,
    WAIT_FILE = 3,
    WAIT_NETWORK = 4,
    WAIT_CHILD = 5,
    WAIT_CPU = 6,
    WAIT_PIPE = 7,
    WAIT_TERMINAL = 8,
    WAIT_POLL = 9, /* any of several things */
    WAIT_SIGNAL = 10,
    WAIT_PAGING = 11,
    WAIT_GC = 12,
    WAIT_KIND_COUNT
};

static inline const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[WAIT_KIND_COUNT] = {
        "other", "lock",     "sleep", "file",   "network", "child", "cpu",
        "pipe",  "terminal", "poll",  "signal", "paging",  "gc"};
    return names[kind];
}

#define INCOMPLETE_PREFIX "[incomplete: "

enum {
    UNKNOWN_CPU = -1
};

struct source_line {
    char *function;
    char *file; /* NULL if unknown */
    uint32_t line;

    /* What tells the function from others of its name. Any may be NULL. */
    char *scope;      /* its module or namespace, where the name lacks that */
    char *home;       /* where it is declared, if that need not be `file` */
    char *parameters; /* of this method, overload or specialisation: "(int, char *)" */
};
