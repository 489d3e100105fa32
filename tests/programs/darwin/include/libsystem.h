/*
 * The little of libSystem that glibc lacks, so that lib/sys's Darwin files can run on Linux. The
 * build includes it before each file.
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

#define __APPLE__ 1
#define __DARWIN_NON_CANCELABLE 1
#define CLOCK_UPTIME_RAW CLOCK_MONOTONIC

#define getprogname() program_invocation_short_name
#define issetugid() getauxval(AT_SECURE)
#define pthread_setname_np(name) pthread_setname_np(pthread_self(), name)
#define pthread_threadid_np(thread, id) (*(id) += gettid())
#define strlcpy(to, from, size) snprintf(to, size, "%s", from)

static inline uint64_t clock_gettime_nsec_np(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}
