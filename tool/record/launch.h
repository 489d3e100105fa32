/* The command that `record` runs: what is added to it, the signals that it gets, and its end. */
#pragma once

#include "process/command.h"
#include "record/events.h"
#include "record/sweeper.h"
#include "record/tally.h"

/* Zeroed, it stands for no command, and these functions do nothing. */
struct launch {
    struct command command;
    GArray *added; /* of struct added_setting */
    struct sweeper *sweeper;
    GStrv server_words; /* the command with a setting added, or NULL */
    int ending_signal;  /* of the recording, or 0 */
    bool was_timed_out;
};

/* Takes the environment. The command then waits. */
bool launch_prepare(struct launch *launch, char **words, GStrv environment, bool sets_up,
                    GError **error);

/* It may fork, so our other threads should have ended. */
void launch_clear(struct launch *launch);

/* Lets it run. On failure its status is set. */
bool launch_release(struct launch *launch, GError **error);

/* Notices whether it has exited. */
void launch_reap(struct launch *launch);

/* Once sampling has ended: passes on the signal that ended it, or sends SIGTERM if time did. */
void launch_end(struct launch *launch, struct events *events, bool time_is_up);

/* Waits for it to exit, passing signals on. */
void launch_wait(struct launch *launch, struct events *events, uint64_t deadline);

/* Says what was added. */
void launch_report(struct launch *launch, struct tally *tally);

/* For us to exit with. */
int launch_status(const struct launch *launch);
