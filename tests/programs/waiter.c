/*
 * waiter ROUNDS MILLISECONDS: waits in the calls that a ptrace stop breaks, with a little work
 * between. Prints how many failed with EINTR, how many ended early, and the median time of each.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "spinning.h"

static int interrupted, early, timeout;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

FRAME static void wait_for_events(int poller)
{
    struct epoll_event event;
    interrupted += epoll_wait(poller, &event, 1, timeout) < 0 && errno == EINTR;
}

FRAME static void wait_for_signal(int number)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    struct timespec limit = {timeout / 1000, timeout % 1000 * 1000000L};
    interrupted += sigtimedwait(&wanted, NULL, &limit) < 0 && errno == EINTR;
}

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

int main(int argc, char **argv)
{
    enum {
        MAX_ROUNDS = 4096
    };
    static double times[MAX_ROUNDS];
    long rounds = argc == 3 ? strtol(argv[1], NULL, 10) % MAX_ROUNDS : 0;
    timeout = (int)strtol(argv[2], NULL, 10);
    int poller = epoll_create1(0);

    /* A thread that stayed attached would be woken by these, although it ignores them. */
    timer_t timer;
    const struct timespec interval = {.tv_nsec = 3000000};
    signal(SIGALRM, SIG_IGN);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);

    for (long round = 0; round < rounds; round++) {
        SPIN();
        double start = milliseconds();
        if (round % 2)
            wait_for_events(poller);
        else
            wait_for_signal(SIGUSR1);
        times[round] = milliseconds() - start;
        early += times[round] < timeout;
    }
    qsort(times, rounds, sizeof *times, compare);
    printf("%d %d %f\n", interrupted, early, times[rounds / 2]);
    return 0;
}
