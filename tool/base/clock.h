/*
 * Every time in the tool and in a recording is in nanoseconds of CLOCK_MONOTONIC, as the kernel has
 * it: outside any time namespace. So give a system call a length of time, never a deadline.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/time_namespace.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

/* 0 if there is no such clock. */
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC) - our_clock_lead;
}
