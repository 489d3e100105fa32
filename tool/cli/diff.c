#include "views/diff.h"

#include "base/text.h"
#include "cli/cli.h"
#include "views/export.h"

/* As with diff(1), 1 is for a difference, so trouble of any kind is 2. */
enum {
    EXIT_SLOWER = 1,
    EXIT_TROUBLE = EXIT_USAGE
};

extern const struct verb diff_verb;

static Profile *load(const char *path, const Filter *filter)
{
    g_autoptr(Profile) profile = cli_load(path, filter);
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
    if (out && export_format_of_path(path)->write == export_html)
        fputs("<!doctype html><meta charset=\"utf-8\"><title>unspool diff</title>\n", out);
    if (out)
        diff_print_svg(diff, out);
    g_autoptr(GError) error = NULL;
    return export_close(out, path, &error) || !cli_fail(error);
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
    fflush(stdout);
    say("%s grew by %.1f points, which is over the threshold of %g", worst->name, growth,
        threshold);
    return EXIT_SLOWER;
}

static int run(int argc, char **argv)
{
    g_autofree char *path = NULL;
    g_autofree char *threshold_text = NULL;
    gboolean json = FALSE, absolute = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Draw a flame graph too, in .svg or .html",
         "OUT"},
        {"threshold", 0, 0, G_OPTION_ARG_STRING, &threshold_text,
         "Exit with 1 if a function grew by more", "PERCENT"},
        {"absolute", 0, 0, G_OPTION_ARG_NONE, &absolute,
         "Compare times, for runs of the same work"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every function"},
        {NULL},
    };
    g_auto(Filter) filter = FILTER_INIT;
    double threshold = INFINITY;
    if (!cli_parse_filtered(&diff_verb, entries, &filter, &argc, &argv))
        return EXIT_USAGE;
    if (argc != 3)
        return cli_misuse(&diff_verb, "diff takes two recordings");
    if (threshold_text && !parse_threshold(threshold_text, &threshold))
        return cli_misuse(&diff_verb, "--threshold must be a percentage, such as 5");
    if (path && !is_picture(path))
        return cli_misuse(&diff_verb, "-o must end in .svg or .html");
    if (cli_would_overwrite(path, argv[1]) || cli_would_overwrite(path, argv[2]))
        return EXIT_USAGE;

    g_autoptr(Profile) old = load(argv[1], &filter);
    g_autoptr(Profile) new = old ? load(argv[2], &filter) : NULL;
    if (!new)
        return EXIT_TROUBLE;
    if (old->wall != new->wall)
        say("warning: only one of the recordings was made with --wall");
    g_autoptr(Diff) diff = diff_new(old, new, absolute);
    (json ? diff_print_json : diff_print_text)(diff, stdout);
    return !path || write_picture(diff, path) ? check(diff, threshold) : EXIT_TROUBLE;
}

const struct verb diff_verb = {"diff", "OLD NEW", "Show what got slower and faster",
                               "unspool diff unspool.fxt.old unspool.fxt --threshold 5 -o diff.svg",
                               run};
