#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

static const struct verb *const verbs[] = {
    NULL,
};

static void print_usage(FILE *out)
{
    fputs("Usage: unspool VERB [OPTION...]\n\n"
          "Whole stacks, probes and spans from programs that generate code at run time.\n\n",
          out);
    for (const struct verb *const *verb = verbs; *verb; verb++)
        fprintf(out, "  %-8s %s\n", (*verb)->name, (*verb)->summary);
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
    for (const struct verb *const *verb = verbs; *verb; verb++)
        if (strcmp(argv[0], (*verb)->name) == 0)
            return (*verb)->run(argc, argv);
    say("there is no verb `%s`; see `unspool --help`", argv[0]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers in the output must not depend on the locale. */
    setlocale(LC_CTYPE, "");
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("cannot write the output: %s", g_strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
