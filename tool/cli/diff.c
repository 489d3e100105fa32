#include "views/diff.h"

#include <math.h>

#include "base/text.h"
#include "cli/recordings.h"
#include "views/export.h"

/* As with diff(1), 1 is for a difference, so trouble of any kind is 2. */
enum {
    EXIT_SLOWER = 1,
    EXIT_TROUBLE = EXIT_USAGE
};

static struct {
    char *output, *threshold;
    gboolean json, absolute;
} flags;

static const Option options[] = {
    {"-o", "--output", "OUT", "Draw a flame graph too, in .svg or .html", INTO(flags.output)},
    {NULL, "--threshold", "PERCENT", "Exit with 1 if a function grew by more",
     INTO(flags.threshold)},
    {NULL, "--absolute", NULL, "Compare amounts, for runs of the same work", SETS(flags.absolute)},
    {NULL, "--json", NULL, "Print JSON, with every function", SETS(flags.json)},
    {0},
};

static Profile *load(const char *path)
{
    g_autoptr(Profile) profile = cli_load(path);
    if (profile && profile->samples->len > 0)
        return g_steal_pointer(&profile);
    if (profile)
        say("%s has no samples to compare; %s", path,
            profile->filter ? "widen the filter" : "record for longer");
    return NULL;
}

static bool is_picture(const char *path)
{
    const struct export_format *format = export_format_of_path(path);
    return format && (format->write == export_svg || format->write == export_html);
}

static bool write_picture(const Diff *diff, const char *path)
{
    FILE *out = export_open(path);
    bool is_page = export_format_of_path(path)->write == export_html;
    if (out)
        (is_page ? diff_print_html : diff_print_svg)(diff, out);
    g_autoptr(GError) error = NULL;
    if (!export_close(out, path, &error))
        cli_fail(error);
    return !error;
}

/* "5" or "5%". */
static bool parse_threshold(const char *text, double *points)
{
    char *end;
    *points = g_ascii_strtod(text, &end);
    return end > text && (!*end || g_str_equal(end, "%")) && *points >= 0;
}

static int check(const Diff *diff, double threshold)
{
    double growth;
    const struct function_change *worst = diff_worst(diff, &growth);
    if (!worst || growth <= threshold)
        return EXIT_SUCCESS;
    say("%s grew by %.1f points, which is over the threshold of %g", worst->name, growth,
        threshold);
    return EXIT_SLOWER;
}

static int run(int count, char **paths)
{
    double threshold = INFINITY;
    if (count != 2)
        return cli_misuse("give two recordings, the old and the new");
    if (flags.threshold && !parse_threshold(flags.threshold, &threshold))
        return cli_misuse("--threshold must be a percentage, such as 5");
    if (flags.output && !is_picture(flags.output))
        return cli_misuse("-o must end in .svg or .html");
    if (!cli_check_filters() || cli_would_overwrite(flags.output, paths[0]) ||
        cli_would_overwrite(flags.output, paths[1]))
        return EXIT_USAGE;

    g_autoptr(Profile) old = load(paths[0]);
    g_autoptr(Profile) new = old ? load(paths[1]) : NULL;
    if (!new)
        return EXIT_TROUBLE;
    if (old->measure == MEASURE_TIME && old->wall != new->wall)
        say("warning: only one of the recordings was made with --wall");
    g_autoptr(Diff) diff = diff_new(old, new, flags.absolute);
    (flags.json ? diff_print_json : diff_print_text)(diff, stdout);
    if (fflush(stdout) != 0 || ferror(stdout))
        return EXIT_TROUBLE; /* main() says why */
    if (flags.output && !write_picture(diff, flags.output))
        return EXIT_TROUBLE;
    return check(diff, threshold);
}

const struct verb diff_verb = {
    .name = "diff",
    .synopsis = "[OPTION...] OLD NEW",
    .summary = "Show what got slower and faster",
    .description =
        "Compares each function's share of two recordings, and marks with `~` a change\n"
        "that sampling alone could explain. Exits with 1 if `--threshold` is passed, and\n"
        "with 2 for any trouble.",
    .example = "unspool diff unspool.fxt.old unspool.fxt --threshold 5 -o diff.svg",
    .page = "diff.md",
    .groups = {{"Options", options}, {"Filters", filter_options}},
    .operands = OPERANDS_FILES,
    .trouble = EXIT_TROUBLE,
    .run = run,
};
