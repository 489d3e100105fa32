/* A command that we launch, held back until it can be observed from its first instruction. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct command {
    pid_t pid; /* 0 if there is none */
    const char *name;
    int gate;
    bool has_exited;
    int status; /* as a shell would give it */
};

/* Forks at once, so that the command inherits our limits and signals before we change them. */
bool command_prepare(struct command *command, char **argv, char **environment, GError **error);

/* Lets it exec. On failure the status is set. */
bool command_release(struct command *command, GError **error);

/* Ends a command that was never released. */
void command_abandon(struct command *command);

/*
 * Reaps the children and tracees that have exited, without blocking. Stops early at a tracee that
 * is in a ptrace stop, which it describes and leaves there.
 */
bool command_reap(struct command *command, siginfo_t *trapped);
