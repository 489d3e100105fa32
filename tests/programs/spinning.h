/* For programs whose stacks the tests know in advance. */
#pragma once

#include <stdbool.h>
#include <time.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

/* About 60 microseconds of work, with no call. */
#define SPIN()                                     \
    for (unsigned turn = 0; turn < 150000; turn++) \
    __asm__ volatile("")

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* By CPU time, so that a busy machine gives as many samples as an idle one. */
static inline bool has_time_left(double seconds)
{
    return thread_seconds() < seconds;
}
