#include "views/export.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/recordings.h"

static struct {
    char *format, *output;
    gboolean by_thread;
} flags;

static const Option options[] = {
    {"-o", "--output", "OUT", "Write here, not to standard output", INTO(flags.output)},
    {NULL, "--format", "FORMAT", "If OUT's extension does not tell it", INTO(flags.format),
     export_format_names},
    {NULL, "--by-thread", NULL, "Start folded and svg stacks with the thread",
     SETS(flags.by_thread)},
    {0},
};

/* NULL, having said why, if none will do. */
static const struct export_format *choose_format(void)
{
    const struct export_format *format = flags.format ? export_format_named(flags.format)
                                                      : export_format_of_path(flags.output ?: "");
    g_autofree char *names = export_format_names();
    if (!format && flags.format)
        cli_misuse("--format must be one of %s", names);
    else if (!format)
        cli_misuse("give a name such as -o flame.html, or --format %s", names);
    else if (export_is_standard_output(flags.output) && !format->is_readable &&
             isatty(STDOUT_FILENO))
        cli_misuse("%s is not for a terminal: add -o profile%s", format->name,
                   format->extensions[0]);
    else
        return format;
    return NULL;
}

static int run(int count, char **operands)
{
    const char *path = cli_recording(count, operands);
    const struct export_format *format = path ? choose_format() : NULL;
    if (!format || cli_would_overwrite(flags.output, path))
        return EXIT_USAGE;
    g_autoptr(Profile) profile = cli_load(path);
    if (!profile)
        return EXIT_FAILURE;

    if (profile->samples->len == 0 && !profile->filter)
        say("there are no %ssamples in this recording", profile->measure == MEASURE_TIME ? ""
                                                        : profile->measure == MEASURE_LIVE
                                                            ? "live "
                                                            : "allocation ");
    FILE *out = export_open(flags.output);
    if (out)
        format->write(profile, &(struct export_options){flags.by_thread}, out);
    g_autoptr(GError) error = NULL;
    return export_close(out, flags.output, &error) ? EXIT_SUCCESS : cli_fail(error);
}

const struct verb export_verb = {
    .name = "export",
    .synopsis = "[OPTION...] [FILE]",
    .summary = "Write a flame graph, or another viewer's format",
    .description = "Writes a recording as a page that works offline, as a picture, or for another\n"
                   "viewer. FILE is `" DEFAULT_RECORDING "` unless given.",
    .example = "unspool export -o flame.html",
    .page = "views.md",
    .groups = {{"Options", options}, {"Filters", filter_options}},
    .operands = OPERANDS_FILES,
    .run = run,
};
