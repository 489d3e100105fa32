#include "sys/clock.h"

#include <time.h>

/* Darwin's CLOCK_MONOTONIC moves in microseconds. This one, like Linux's, stops during sleep. */
uint64_t usp_sys_now(void)
{
    return clock_gettime_nsec_np(CLOCK_UPTIME_RAW);
}

/* The kernel does not say, and corrects the counter after each sleep. */
bool usp_sys_counter_is_trustworthy(void)
{
    return false;
}
