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

/* Of a few tries, the quickest is the one that was not interrupted. */
uint64_t usp_sys_epoch(void)
{
    uint64_t shortest = UINT64_MAX, epoch = 0;
    for (int attempt = 0; attempt < 4; attempt++) {
        struct timespec date;
        uint64_t before = usp_sys_now();
        clock_gettime(CLOCK_REALTIME, &date);
        uint64_t taken = usp_sys_now() - before;
        if (taken < shortest) {
            shortest = taken;
            epoch = date.tv_sec * USP_SECOND + date.tv_nsec - (before + taken / 2);
        }
    }
    return epoch;
}

/* The kernel tests the counter, and keeps its own time by it only if it passes. */
bool usp_sys_counter_is_trustworthy(void)
{
    char source[32];
    usp_sys_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                      sizeof source);
    return strcmp(source, "tsc\n") == 0 || strcmp(source, "arch_sys_counter\n") == 0;
}
