/* What wakes the sampling thread: its engine, the supervisor, a deadline, a signal, or an exit. */
#pragma once

#include <signal.h>

#include "supervisor/supervisor.h"

struct event_loop {
    int signals;
    sigset_t blocked_before;
    struct supervisor *supervisor;
    int exits;            /* not ours */
    int callers;          /* another that is not ours, or -1 */
    bool has_exits;       /* until it is cleared */
    int ending_signal;    /* the last that asked us to end, until it is cleared */
    bool was_interrupted; /* ever, by SIGINT */
    bool should_suspend;
};

/* Also prepares this thread and process for sampling. Signals then go on to any command. */
void event_loop_open(struct event_loop *events, int exits, struct supervisor *supervisor);
void event_loop_close(struct event_loop *events);

/* Stops this process, if Ctrl-Z or the command's stop asks for that, until it is continued. */
void event_loop_suspend_if_asked(struct event_loop *events);

/* `fd` may be -1. */
void event_loop_wait(struct event_loop *events, int fd, uint64_t deadline);
