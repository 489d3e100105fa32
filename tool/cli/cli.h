/* What the verbs share. Each verb is one file that defines a `struct verb`; main.c lists them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/filter.h"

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

/* The same for a verb that reads recordings, and so takes the filters too. */
bool cli_parse_filtered(const struct verb *verb, const GOptionEntry *options, Filter *filter,
                        int *argc, char ***argv);

/* Explains a misuse of the verb. Returns EXIT_USAGE. */
int cli_misuse(const struct verb *verb, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The verb's one optional operand. */
static inline const char *cli_recording(int argc, char **argv)
{
    return argc > 1 ? argv[1] : DEFAULT_RECORDING;
}

/* Loads and filters a recording, and says what is amiss. NULL if it cannot be read. */
Profile *cli_load(const char *path, const Filter *filter);

/* The same for the verb's one optional operand. Sets the exit status. */
Profile *cli_load_operand(const struct verb *verb, int argc, char **argv, const Filter *filter,
                          int *status);

/* Whether writing to `output`, which may be NULL, would destroy the recording. If so, says so. */
bool cli_would_overwrite(const char *output, const char *recording);

/* What `unspool view PATH` does, for a verb whose standard output is not its own. */
void cli_view(const char *path);

/* Prints the error. Returns EXIT_FAILURE. */
int cli_fail(const GError *error);
