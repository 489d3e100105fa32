#include "sys/clock.h"

#include <string.h>
#include <time.h>

#include "sys/linux.h"

uint64_t usp_sys_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * USP_SECOND + now.tv_nsec;
}

/* The kernel tests the counter, and keeps its own time by it only if it passes. */
bool usp_sys_counter_is_trustworthy(void)
{
    char source[32];
    usp_sys_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                      sizeof source);
    return strcmp(source, "tsc\n") == 0 || strcmp(source, "arch_sys_counter\n") == 0;
}
