#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

enum {
    MAX_TYPOS = 2
};

extern const struct verb record_verb, report_verb, export_verb, view_verb, diff_verb, cat_verb,
    top_verb, stacks_verb, doctor_verb, probes_verb, dtrace_verb;

static const struct verb *const verbs[] = {
    &record_verb, &report_verb, &export_verb, &view_verb,   &diff_verb,   &cat_verb,
    &top_verb,    &stacks_verb, &doctor_verb, &probes_verb, &dtrace_verb,
};

static void print_usage(FILE *out)
{
    fputs("Usage: unspool VERB [OPTION...]\n\n"
          "Whole stacks, probes and spans from programs that generate code at run time.\n\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        fprintf(out, "  %-8s %s\n", verbs[i]->name, verbs[i]->summary);
    fputs("\nExample:\n  unspool record -- julia script.jl && unspool view\n"
          "\n`unspool VERB --help` gives the options and an example.\n",
          out);
}

/* How many letters must be added, dropped or changed. */
static size_t edit_distance(const char *typed, const char *name)
{
    size_t length = strlen(name);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (g_ascii_tolower(*typed) != name[i - 1]);
            diagonal = row[i];
            row[i] = MIN(changed, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static int run_verb(int argc, char **argv)
{
    const char *nearest = NULL;
    size_t least = MAX_TYPOS + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (strcmp(argv[0], verbs[i]->name) == 0)
            return verbs[i]->run(argc, argv);
        size_t distance = edit_distance(argv[0], verbs[i]->name);
        if (distance < least && distance < strlen(argv[0])) {
            least = distance;
            nearest = verbs[i]->name;
        }
    }
    if (nearest)
        say("there is no verb `%s`; did you mean `unspool %s`?", argv[0], nearest);
    else
        say("there is no verb `%s`; see `unspool --help`", argv[0]);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[0])) {
        if (argc > 1)
            return run_verb(2, (char *[]){argv[1], "--help", NULL});
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("unspool " UNSPOOL_VERSION);
        return EXIT_SUCCESS;
    }
    return run_verb(argc, argv);
}

/* GLib would abort, with the number of bytes that it wanted. Nothing here may allocate. */
static void explain_fatal_error(const char *domain, GLogLevelFlags level, const char *message,
                                void *context)
{
    if (!strstr(message, "failed to allocate")) {
        g_log_default_handler(domain, level, message, context);
        return;
    }
    fputs("unspool: out of memory; raise its limit, or make smaller recordings with --every\n",
          stderr);
    _Exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers in the output must not depend on the locale. */
    setlocale(LC_CTYPE, "");
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, explain_fatal_error, NULL);
    /* Under the name `dtrace`, build systems call that verb directly. */
    bool as_dtrace = argc > 0 && strcmp(program_invocation_short_name, "dtrace") == 0;
    int status = as_dtrace ? dtrace_verb.run(argc, argv) : dispatch(argc - 1, argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    /* A closed pipe ends us quietly, whether or not we were started with its signal ignored. */
    if (errno == EPIPE)
        return 128 + SIGPIPE;
    say("cannot write the output: %s", g_strerror(errno));
    return EXIT_FAILURE;
}
