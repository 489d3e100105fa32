/* The command that `record` runs: what is added to it, the signals that it gets, and its end. */
#pragma once

#include "record/event_loop.h"
#include "record/stats.h"

/* With no command, there is still a supervisor, and the other functions do nothing. */
struct launch {
    struct command command;
    struct supervisor supervisor;
    GStrv server_words;           /* the command with a setting added, or NULL */
    const struct runtime *server; /* which has changed them */
    int ending_signal;            /* of the recording, or 0 */
    bool was_timed_out;
};

/* Takes the environment. The command, unless `words` is NULL, then waits. */
bool launch_prepare(struct launch *launch, char **words, GStrv environment, bool sets_up,
                    GError **error);

void launch_clear(struct launch *launch);

/* Lets it run. On failure its status is set. */
bool launch_release(struct launch *launch, GError **error);

/* Once sampling has ended: sends SIGTERM if the time is up, and returns whether it did. */
bool launch_end(struct launch *launch, struct event_loop *events, bool time_is_up);

/* Waits for it to exit. */
void launch_wait(struct launch *launch, struct event_loop *events, uint64_t deadline);

/* Says what was added. */
void launch_report(struct launch *launch, struct stats *stats);

/* For us to exit with. If Ctrl-C has killed it, exiting then kills us in the same way. */
int launch_status(const struct launch *launch, const struct event_loop *events);
