/*
 * Times a probe with two integers, an LTTng-UST event and a read of the counter, in turns, and
 * prints the nanoseconds of the best round of each. It is to run under `unspool record`, in an
 * LTTng session.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <unspool/probe.h>

#include "sys/clock.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "span_cost_lttng.h"

enum {
    REST_MICROSECONDS = 100000, /* for both buffers to be emptied */
};

static usp_probe *probe;

static void fire_probes(long count)
{
    for (long i = 0; i < count; i++)
        if (usp_probe_enabled(probe))
            usp_probe_fire(probe, i, count);
}

static void fire_tracepoints(long count)
{
    for (long i = 0; i < count; i++)
        lttng_ust_tracepoint(span_cost, work, i, count);
}

static void read_counter(long count)
{
    for (long i = 0; i < count; i++)
        __asm__ volatile("" ::"r"(usp_sys_counter()));
}

static void take_turn(void (*fire)(long), long count, double *best)
{
    struct timespec before, after;
    usleep(REST_MICROSECONDS);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
    fire(count);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
    double each = ((after.tv_sec - before.tv_sec) * 1e9 + (after.tv_nsec - before.tv_nsec)) / count;
    if (*best == 0 || each < *best)
        *best = each;
}

int main(int argc, char **argv)
{
    usp_provider *provider = usp_provider_new("bench", USP_LAZY);
    probe = usp_probe_new(provider, "work", "long a, long b");
    if (argc != 3 || usp_provider_load(provider) != 0 || !usp_probe_enabled(probe) ||
        !lttng_ust_tracepoint_enabled(span_cost, work)) {
        fputs("usage: recorded-probe ROUNDS HITS, with the probe and the tracepoint on\n", stderr);
        return EXIT_FAILURE;
    }
    double ours = 0, theirs = 0, counter = 0;
    for (long rounds = atol(argv[1]); rounds > 0; rounds--) {
        take_turn(fire_probes, atol(argv[2]), &ours);
        take_turn(fire_tracepoints, atol(argv[2]), &theirs);
        take_turn(read_counter, atol(argv[2]), &counter);
    }
    printf("%.3f %.3f %.3f\n", ours, theirs, counter);
    return 0;
}
