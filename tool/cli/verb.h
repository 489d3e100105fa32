/*
 * A verb is one file that defines a `struct verb`, and a line in verbs.c. Its options are a table
 * that points into the verb's own variables. The parser, --help, the man pages and the shells'
 * completions all read that table, so they cannot disagree.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

/* The longest time that an option takes, so that it fits in nanoseconds. */
#define MAX_SECONDS 1e9

/* What an option does to its variable. */
enum effect {
    EFFECT_NONE, /* the verb parses its options itself */
    EFFECT_SET,
    EFFECT_CLEAR,
    EFFECT_INTEGER,
    EFFECT_NUMBER,
    EFFECT_TEXT,
    EFFECT_APPEND,
};

typedef struct {
    const char *brief, *name; /* as they are typed: "-o" and "--output". One may be NULL */
    const char *argument;     /* NULL, a word such as FILE, "[=FILE]", or choices: "self|total" */
    const char *help;
    enum effect effect;
    void *variable;
    char *(*choices)(void); /* for an argument whose choices are in some other table */
} Option;

/* These give an option's effect and variable. A flag's variable is an int. */
#define SETS(flag) EFFECT_SET, _Generic(flag, int : &(flag))
#define CLEARS(flag) EFFECT_CLEAR, _Generic(flag, int : &(flag))
/* clang-format off */
#define INTO(variable)                                                                   \
    _Generic(variable, int: EFFECT_INTEGER, double: EFFECT_NUMBER, char *: EFFECT_TEXT, \
             char **: EFFECT_APPEND), &(variable)
/* clang-format on */

/* One that may be left out is attached with "=", and is then stored as an empty text. */
static inline bool option_needs_argument(const Option *option)
{
    return option->argument && option->argument[0] != '[';
}

struct option_group {
    const char *title;
    const Option *options; /* up to one without help */
};

enum operands {
    OPERANDS_NONE,
    OPERANDS_FILES,
    OPERANDS_COMMAND, /* options end at its first word */
};

struct verb {
    const char *name;
    const char *synopsis;
    const char *summary;
    const char *description; /* in lines of up to 80 columns, with `code` in backquotes */
    const char *example;
    const char *page;              /* in docs/ */
    struct option_group groups[3]; /* up to one without a title */
    enum operands operands;
    bool parses_itself; /* `run` then gets every word, starting with the verb */
    int trouble;        /* the exit status of a failure, where EXIT_FAILURE means something else */

    /* Returns the exit status. */
    int (*run)(int count, char **operands);
};

/* The options of all its groups. */
GPtrArray *verb_options(const struct verb *verb);

/* The option that is spelt so, with or without "=VALUE"; or NULL. */
const Option *verb_option(const struct verb *verb, const char *word);

/* Its choices if it has any, or else its argument, which may be NULL. */
char *option_argument(const Option *option);

/* As in "-o, --output FILE". */
char *option_label(const Option *option);

/* Explains a misuse of the verb that is running. Returns EXIT_USAGE. */
int cli_misuse(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error. Returns EXIT_FAILURE. */
int cli_fail(const GError *error);

/* Whether writing to `output`, which may be NULL, would destroy the input. If so, says so. */
bool cli_would_overwrite(const char *output, const char *input);
