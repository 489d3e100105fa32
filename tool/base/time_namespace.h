/* A time namespace shifts CLOCK_MONOTONIC for its processes, but not in the kernel's samples. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How many nanoseconds a thread's clock is ahead of the kernel's. False if that cannot be told. */
bool time_namespace_lead(pid_t tid, int64_t *lead);

/* The same for this process. */
extern int64_t our_clock_lead;
