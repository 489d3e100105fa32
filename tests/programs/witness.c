/*
 * witness: does the things that a recorder could disturb, until its input ends. It answers each
 * line once every thread has moved on: with what has gone wrong, and whether its spans and its
 * probe are enabled.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <unspool/probe.h>
#include <unspool/trace.h>

#include "spinning.h"

enum {
    TIME_LIMIT = 600,
    THREADS = 3
};

static atomic_long rounds[THREADS], interrupted, missed_signals;
static volatile sig_atomic_t signals_seen;
static usp_probe *ticked;

FRAME _Noreturn static void *compute(void *round)
{
    for (;; ++*(atomic_long *)round) {
        USP_SPAN("compute");
        SPIN();
        if (usp_probe_enabled(ticked))
            usp_probe_fire(ticked, 1);
    }
}

FRAME _Noreturn static void *wait_for_events(void *round)
{
    struct epoll_event event;
    for (int poller = epoll_create1(0);; ++*(atomic_long *)round) {
        SPIN();
        interrupted += epoll_wait(poller, &event, 1, 1) < 0 && errno == EINTR;
    }
}

static void see_signal(int number)
{
    signals_seen = number;
}

FRAME _Noreturn static void *take_signals(void *round)
{
    for (;; ++*(atomic_long *)round) {
        for (int i = 0; i < 20; i++) {
            signals_seen = 0;
            raise(SIGUSR1);
            missed_signals += !signals_seen;
        }
        usleep(500);
    }
}

static void await_progress(void)
{
    for (int i = 0; i < THREADS; i++)
        for (long before = rounds[i]; rounds[i] < before + 2;)
            usleep(500);
}

int main(void)
{
    alarm(TIME_LIMIT);
    signal(SIGUSR1, see_signal);
    usp_provider *provider = usp_provider_new("witness", USP_LAZY);
    ticked = usp_probe_new(provider, "ticked", "int count");
    usp_provider_load(provider);

    void *(*const jobs[THREADS])(void *) = {compute, wait_for_events, take_signals};
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, jobs[i], &rounds[i]);
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        await_progress();
        printf("{\"pid\": %d, \"interrupted\": %ld, \"missed signals\": %ld, \"traced\": %d, "
               "\"probed\": %d}\n",
               getpid(), interrupted, missed_signals, usp_trace_enabled(""),
               usp_probe_enabled(ticked));
    }
    return 0;
}
