/* What wakes the sampling thread: its engine, a deadline, a signal, or the end of a target. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct events {
    int signals;
    sigset_t blocked_before;
    int exits;         /* not ours */
    bool has_exits;    /* until it is cleared */
    int ending_signal; /* the last that asked us to end, until it is cleared */
    bool was_typed;    /* at the terminal, so that a command has had it too */
    bool should_suspend;
};

/* Also prepares this thread and process for sampling. Call it after any command has been forked. */
void events_open(struct events *events, int exits);
void events_close(struct events *events);

/* Stops this process, if Ctrl-Z has asked for that, until it is continued. */
void events_suspend_if_asked(struct events *events);

/* `fd` may be -1. */
void events_wait(struct events *events, int fd, uint64_t deadline);
