/*
 * Times spans beside their peers, in turns, and prints "NAME NANOSECONDS" for the best of each.
 *
 *     span-cost            with tracing off
 *     span-cost FOLDER     with tracing on
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <unspool/trace.h>

#include "sys/clock.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "span_cost_lttng.h"

enum {
    BURST = 500000,
    ROUNDS = 9,
    UNROLL = 10, /* or a disabled site would measure the alignment of its loop */
};

#define TEN_TIMES(statement)                                                                  \
    statement statement statement statement statement statement statement statement statement \
        statement

/* Stands for the program's own work, and stops the compiler from merging the checks. */
#define WORK() __asm__ volatile("" ::: "memory")

static void read_counter_twice(long count)
{
    for (long i = 0; i < count; i++) {
        __asm__ volatile("" ::"r"(usp_sys_counter()));
        __asm__ volatile("" ::"r"(usp_sys_counter()));
    }
}

static void spans(long count)
{
    for (long i = 0; i < count; i++) {
        USP_SPAN("work");
        WORK();
    }
}

static void two_integer_instants(long count)
{
    for (long i = 0; i < count; i++)
        USP_INSTANT("work", USP_INT("a", i), USP_INT("b", count));
}

static void spans_named_at_run_time(long count)
{
    for (long i = 0; i < count; i++)
        usp_trace_end(usp_trace_begin("", "work", NULL, 0), NULL, 0);
}

static void unrolled_spans(long count)
{
    for (long i = 0; i < count; i += UNROLL) {
        TEN_TIMES({
            USP_SPAN("work");
            WORK();
        })
    }
}

static void unrolled_tracepoints(long count)
{
    for (long i = 0; i < count; i += UNROLL) {
        TEN_TIMES({
            lttng_ust_tracepoint(span_cost, work, i, count);
            WORK();
        })
    }
}

struct contender {
    const char *name;
    void (*run)(long count);
    long count;
    int threads;
    bool in_flight_recorder;
    double best;
};

struct timing {
    const struct contender *contender;
    pthread_barrier_t *start;
    pthread_t thread;
    double nanoseconds;
};

static double thread_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void *time_thread(void *argument)
{
    struct timing *timing = argument;
    pthread_barrier_wait(timing->start);
    double before = thread_nanoseconds();
    timing->contender->run(timing->contender->count);
    timing->nanoseconds = (thread_nanoseconds() - before) / timing->contender->count;
    return NULL;
}

static void take_turn(struct contender *contender)
{
    pthread_barrier_t start;
    struct timing timings[2];
    pthread_barrier_init(&start, NULL, contender->threads);
    for (int i = 0; i < contender->threads; i++) {
        timings[i] = (struct timing){contender, &start};
        pthread_create(&timings[i].thread, NULL, time_thread, &timings[i]);
    }
    double mean = 0;
    for (int i = 0; i < contender->threads; i++) {
        pthread_join(timings[i].thread, NULL);
        mean += timings[i].nanoseconds / contender->threads;
    }
    if (contender->best == 0 || mean < contender->best)
        contender->best = mean;
}

/* Each turn has a trace of its own, in FOLDER/NAME-ROUND.fxt, for the script to count. */
static void compete(struct contender *contenders, const char *folder)
{
    for (int round = 0; round < ROUNDS; round++)
        for (struct contender *contender = contenders; contender->name; contender++) {
            char path[4096];
            snprintf(path, sizeof path, "%s/%s-%d.fxt", folder ? folder : "", contender->name,
                     round);
            if (folder && (contender->in_flight_recorder ? usp_trace_start_flight(32 << 20)
                                                         : usp_trace_start(path)) != 0)
                exit(EXIT_FAILURE);
            take_turn(contender);
            if (usp_trace_stop() != 0)
                exit(EXIT_FAILURE);
        }
    for (const struct contender *contender = contenders; contender->name; contender++)
        printf("%s %.4f\n", contender->name, contender->best);
}

int main(int argc, char **argv)
{
    struct contender disabled[] = {
        {"disabled", unrolled_spans, 40 * BURST, 1},
        {"lttng", unrolled_tracepoints, 40 * BURST, 1},
        {NULL},
    };
    struct contender enabled[] = {
        {"counter", read_counter_twice, BURST, 1},
        {"span", spans, BURST, 1},
        {"counter-on-two", read_counter_twice, BURST / 2, 2},
        {"two-threads", spans, BURST / 2, 2},
        {"instant", two_integer_instants, BURST / 2, 1},
        {"flight", spans, BURST, 1, .in_flight_recorder = true},
        {"named", spans_named_at_run_time, BURST / 2, 1},
        {NULL},
    };
    compete(argc > 1 ? enabled : disabled, argv[1]);
    return 0;
}
