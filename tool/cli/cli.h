/* What the verbs share. Each verb is one file that defines a `struct verb`; main.c lists them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/profile.h"

enum {
    EXIT_USAGE = 2
};

struct verb {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *example;
    int (*run)(int argc, char **argv); /* argv[0] is the verb; returns the exit status */
    bool runs_command;                 /* options end at the first operand */
};

/* Removes the options from argv, leaving the verb and its operands. Handles --help. */
bool cli_parse(const struct verb *verb, const GOptionEntry *options, int *argc, char ***argv);

/* Explains a misuse of the verb. Returns EXIT_USAGE. */
int cli_misuse(const struct verb *verb, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Loads the recording that is the verb's one optional operand, or says why not and sets the status.
 */
Profile *cli_load(const struct verb *verb, int argc, char **argv, int *status);

/* Prints the error. Returns EXIT_FAILURE. */
int cli_fail(const GError *error);
