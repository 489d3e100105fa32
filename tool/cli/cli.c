#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* GLib keeps a "--" that is followed by something that looks like an option. */
static void drop_separator(int *argc, char **argv)
{
    if (*argc > 1 && strcmp(argv[1], "--") == 0) {
        memmove(&argv[1], &argv[2], (*argc - 1) * sizeof *argv);
        --*argc;
    }
}

bool cli_parse(const struct verb *verb, const GOptionEntry *options, int *argc, char ***argv)
{
    g_autofree char *program = g_strconcat("unspool ", verb->name, NULL);
    g_autofree char *example = g_strconcat("Example:\n  ", verb->example, NULL);
    g_set_prgname(program);

    g_autoptr(GOptionContext) context = g_option_context_new(verb->operands);
    g_option_context_set_summary(context, verb->summary);
    g_option_context_set_description(context, example);
    g_option_context_set_strict_posix(context, verb->runs_command);
    g_option_context_add_main_entries(context, options, NULL);

    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, argc, argv, &error)) {
        cli_misuse(verb, "%s", error->message);
        return false;
    }
    drop_separator(argc, *argv);
    return true;
}

int cli_misuse(const struct verb *verb, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    say("%s; see `unspool %s --help`", message, verb->name);
    return EXIT_USAGE;
}

Profile *cli_load(const struct verb *verb, int argc, char **argv, int *status)
{
    if (argc > 2) {
        *status = cli_misuse(verb, "%s takes one recording", verb->name);
        return NULL;
    }
    g_autoptr(GError) error = NULL;
    Profile *profile = profile_load(argc > 1 ? argv[1] : DEFAULT_RECORDING, &error);
    if (profile && profile->warning)
        say("warning: %s", profile->warning);
    *status = profile ? EXIT_SUCCESS : cli_fail(error);
    return profile;
}

int cli_fail(const GError *error)
{
    say("%s", error->message);
    return EXIT_FAILURE;
}
