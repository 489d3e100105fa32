#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

/* GLib keeps a "--" that is followed by something that looks like an option. */
static void drop_separator(int *argc, char **argv)
{
    if (*argc > 1 && strcmp(argv[1], "--") == 0) {
        memmove(&argv[1], &argv[2], (*argc - 1) * sizeof *argv);
        --*argc;
    }
}

static bool parse(const struct verb *verb, const GOptionEntry *options,
                  const GOptionEntry *more_options, int *argc, char ***argv)
{
    g_autofree char *program = g_strconcat("unspool ", verb->name, NULL);
    g_autofree char *example = g_strconcat("Example:\n  ", verb->example, NULL);
    g_set_prgname(program);

    g_autoptr(GOptionContext) context = g_option_context_new(verb->operands);
    g_option_context_set_summary(context, verb->summary);
    g_option_context_set_description(context, example);
    g_option_context_set_strict_posix(context, verb->runs_command);
    g_option_context_add_main_entries(context, options, NULL);
    if (more_options)
        g_option_context_add_main_entries(context, more_options, NULL);

    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, argc, argv, &error)) {
        cli_misuse(verb, "%s", error->message);
        return false;
    }
    drop_separator(argc, *argv);
    return true;
}

bool cli_parse(const struct verb *verb, const GOptionEntry *options, int *argc, char ***argv)
{
    return parse(verb, options, NULL, argc, argv);
}

bool cli_parse_filtered(const struct verb *verb, const GOptionEntry *options, Filter *filter,
                        int *argc, char ***argv)
{
    /* Names are taken as bytes, like those of files, so that the locale does not matter. */
    const GOptionArg names = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry filters[] = {
        {"process", 0, 0, names, &filter->processes, "Keep this process", "PID|NAME"},
        {"thread", 0, 0, names, &filter->threads, "Keep this thread", "TID|NAME"},
        {"from", 0, 0, G_OPTION_ARG_DOUBLE, &filter->from, "Start this far into the recording",
         "SECONDS"},
        {"to", 0, 0, G_OPTION_ARG_DOUBLE, &filter->to, "Stop this far into it", "SECONDS"},
        {"span", 0, 0, names, &filter->spans, "Keep what is inside these spans", "NAME"},
        {"focus", 0, 0, names, &filter->focus, "Keep the stacks that hold it", "FUNCTION"},
        {"hide", 0, 0, names, &filter->hide, "Give its time to its callers", "FUNCTION"},
        {NULL},
    };
    if (!parse(verb, options, filters, argc, argv))
        return false;
    if (filter->from >= 0 && filter->to > filter->from)
        return true;
    cli_misuse(verb, "--from must be 0 or more seconds, and --to later than that");
    return false;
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

Profile *cli_load(const char *path, const Filter *filter)
{
    g_autoptr(GError) error = NULL;
    Profile *profile = profile_load(path, &error);
    if (!profile) {
        cli_fail(error);
        return NULL;
    }
    if (profile->warning)
        say("warning: %s", profile->warning);
    g_autoptr(GPtrArray) remarks = profile_filter(profile, filter);
    for (guint i = 0; i < remarks->len; i++)
        say("%s: %s", path, (const char *)remarks->pdata[i]);
    return profile;
}

Profile *cli_load_operand(const struct verb *verb, int argc, char **argv, const Filter *filter,
                          int *status)
{
    if (argc > 2) {
        *status = cli_misuse(verb, "%s takes one recording", verb->name);
        return NULL;
    }
    Profile *profile = cli_load(cli_recording(argc, argv), filter);
    *status = profile ? EXIT_SUCCESS : EXIT_FAILURE;
    return profile;
}

bool cli_would_overwrite(const char *output, const char *recording)
{
    struct stat one, other;
    bool is_same = output && stat(output, &one) == 0 && stat(recording, &other) == 0 &&
                   one.st_dev == other.st_dev && one.st_ino == other.st_ino;
    if (is_same)
        say("%s is the recording itself; choose another name with -o", output);
    return is_same;
}

int cli_fail(const GError *error)
{
    say("%s", error->message);
    return EXIT_FAILURE;
}
