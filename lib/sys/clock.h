/* Time. The rules of sys.h hold here too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define USP_MILLISECOND UINT64_C(1000000)
#define USP_SECOND UINT64_C(1000000000)

/* Nanoseconds on the clock that recordings use: CLOCK_MONOTONIC. */
uint64_t usp_sys_now(void);

/*
 * On Linux, the date at which that clock read 0. Dates are the same in every time namespace, so two
 * processes' epochs tell how far apart their clocks are, without /proc and after one has exited.
 */
uint64_t usp_sys_epoch(void);

/* Whether usp_sys_counter() may be read, runs at one rate, and agrees between processors. */
bool usp_sys_counter_is_trustworthy(void);

/* The processor's own counter, which is about twice as quick to read as the clock. */
#if defined(__x86_64__)
static inline uint64_t usp_sys_counter(void)
{
    return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
static inline uint64_t usp_sys_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}
#else
#define usp_sys_counter usp_sys_now
#endif
