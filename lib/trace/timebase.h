/*
 * Turns readings of the processor's counter into CLOCK_MONOTONIC.
 *
 * The kernel keeps adjusting that clock's rate, so one calibration would drift by milliseconds in
 * an hour. Instead the reader marks both clocks each time that it collects events, and interpolates
 * between the marks on either side of an event. It never extrapolates, so order is always kept.
 */
#pragma once

#include <stdint.h>

enum {
    TIMEBASE_MARKS = 64
};

struct time_mark {
    uint64_t ticks, nanoseconds;
    uint64_t rate; /* nanoseconds per tick up to the next mark, times 2^32 */
};

/* Starts out zeroed. It keeps its first mark and its latest ones. */
struct timebase {
    struct time_mark marks[TIMEBASE_MARKS];
    unsigned count;
};

/* Reads both clocks and adds the mark. */
void usp_timebase_mark_now(struct timebase *timebase);
void usp_timebase_mark(struct timebase *timebase, uint64_t ticks, uint64_t nanoseconds);

/* Readings outside the marks come out as the nearest mark. There must be one. */
uint64_t usp_timebase_convert(const struct timebase *timebase, uint64_t ticks);
