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

#define INCOMPLETE_PREFIX "[incomplete: "

struct source_line {
    char *function;
    char *file; /* NULL if unknown */
    uint32_t line;
};
