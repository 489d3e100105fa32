#include "views/export.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"

extern const struct verb export_verb;

static int run(int argc, char **argv)
{
    g_autofree char *format_name = NULL;
    g_autofree char *path = NULL;
    g_autofree char *formats = export_format_names();
    gboolean threads = FALSE;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &format_name, formats, "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
         "Write here, in the format of its extension", "OUT"},
        {"by-thread", 0, 0, G_OPTION_ARG_NONE, &threads,
         "Start folded and svg stacks with the thread"},
        {NULL},
    };
    g_auto(Filter) filter = FILTER_INIT;
    if (!cli_parse_filtered(&export_verb, entries, &filter, &argc, &argv))
        return EXIT_USAGE;
    const struct export_format *format =
        format_name ? export_format_named(format_name) : export_format_of_path(path ? path : "");
    if (!format)
        return cli_misuse(&export_verb, "%s--format must be one of %s",
                          format_name ? "" : "without a name such as -o flame.html, ", formats);
    if (!path && !format->is_readable && isatty(STDOUT_FILENO))
        return cli_misuse(&export_verb, "%s is not for a terminal: add -o profile%s", format->name,
                          format->extensions[0]);
    if (cli_would_overwrite(path, cli_recording(argc, argv)))
        return EXIT_USAGE;

    int status;
    g_autoptr(Profile) profile = cli_load_operand(&export_verb, argc, argv, &filter, &status);
    if (!profile)
        return status;
    if (profile->samples->len == 0 && !profile->filter)
        say("there are no samples in this recording");
    FILE *out = export_open(path);
    if (out)
        format->write(profile, &(struct export_options){threads}, out);
    g_autoptr(GError) error = NULL;
    return export_close(out, path, &error) ? status : cli_fail(error);
}

const struct verb export_verb = {"export", "[FILE]",
                                 "Write a flame graph, or another viewer's format",
                                 "unspool export -o flame.html", run};
