#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

extern const struct verb __attribute__((weak)) record_verb, report_verb, export_verb, view_verb,
    diff_verb, cat_verb, top_verb, stacks_verb, doctor_verb, probes_verb, dtrace_verb;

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
        if (verbs[i])
            fprintf(out, "  %-8s %s\n", verbs[i]->name, verbs[i]->summary);
    fputs("\n`unspool VERB --help` gives the options and an example.\n", out);
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("unspool " UNSPOOL_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (verbs[i])
            if (strcmp(argv[0], verbs[i]->name) == 0)
                return verbs[i]->run(argc, argv);
    say("there is no verb `%s`; see `unspool --help`", argv[0]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers in the output must not depend on the locale. */
    setlocale(LC_CTYPE, "");
    /* Under the name `dtrace`, build systems call that verb directly. */
    bool as_dtrace = argc > 0 && strcmp(program_invocation_short_name, "dtrace") == 0;
    int status = as_dtrace ? dtrace_verb.run(argc, argv) : dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("cannot write the output: %s", g_strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
