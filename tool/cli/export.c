#include "views/export.h"

#include "cli/cli.h"

extern const struct verb export_verb;

static int run(int argc, char **argv)
{
    g_autofree char *format_name = NULL;
    g_autofree char *path = NULL;
    g_autofree char *formats = export_format_names();
    gboolean threads = FALSE;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &format_name, "What to write", formats},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write here, not to standard output",
         "OUT"},
        {"threads", 0, 0, G_OPTION_ARG_NONE, &threads, "Start each stack with its thread"},
        {NULL},
    };
    g_auto(Filter) filter = FILTER_INIT;
    if (!cli_parse_filtered(&export_verb, entries, &filter, &argc, &argv))
        return EXIT_USAGE;
    const struct export_format *format = export_format_named(format_name);
    if (!format)
        return cli_misuse(&export_verb, "--format must be one of %s", formats);

    int status;
    g_autoptr(Profile) profile = cli_load_operand(&export_verb, argc, argv, &filter, &status);
    g_autoptr(GError) error = NULL;
    if (profile &&
        !export_profile(profile, format, &(struct export_options){threads}, path, &error))
        return cli_fail(error);
    return status;
}

const struct verb export_verb = {"export", "[FILE]", "Write a recording in another tool's format",
                                 "unspool export --format folded -o stacks.txt", run};
