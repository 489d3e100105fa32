/* A command that we launch, held back until it can be observed from its first instruction. */
#pragma once

#include <glib.h>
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
    int status;    /* as a shell would give it */
    int killed_by; /* a signal, or 0 */
};

/* Forks at once, so that the command inherits our limits and signals before we change them. */
bool command_prepare(struct command *command, char **argv, char **environment, GError **error);

/* The steps of that, for whoever is to be the parent in our place. The second end is the child's.
 */
bool command_make_gate(int gate[2]);
pid_t command_fork(const int gate[2], char **argv, char **environment);
bool command_fail_to_start(int failure, GError **error);

/* Lets it exec. On failure the status is set. */
bool command_release(struct command *command, GError **error);

/* Ends a command that was never released. */
void command_abandon(struct command *command);

/* `status` is as waitpid() gives it. */
void command_note_exit(struct command *command, int status);
