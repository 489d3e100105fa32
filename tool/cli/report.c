#include "views/report.h"

#include "base/text.h"
#include "cli/cli.h"

extern const struct verb report_verb;

static GArray *find_listings(const Profile *profile, char **patterns)
{
    g_autoptr(GPtrArray) remarks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) functions = choose_functions(profile, patterns, remarks);
    GArray *listings = line_totals(profile, functions);
    for (guint i = 0; i < remarks->len; i++)
        say("%s", (const char *)remarks->pdata[i]);
    if (remarks->len == 0 && listings->len == 0)
        say("%s is in none of the samples that the filter keeps", patterns[0]);
    return listings;
}

static int run(int argc, char **argv)
{
    gboolean json = FALSE, threads = FALSE;
    g_auto(GStrv) functions = NULL;
    g_auto(GStrv) folders = NULL;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every function"},
        {"by-thread", 0, 0, G_OPTION_ARG_NONE, &threads, "Count spans for each thread"},
        {"lines", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions,
         "Show its source, with samples per line", "FUNCTION"},
        {"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &folders, "Look for source files here",
         "FOLDER"},
        {NULL},
    };
    g_auto(Filter) filter = FILTER_INIT;
    if (!cli_parse_filtered(&report_verb, entries, &filter, &argc, &argv))
        return EXIT_USAGE;
    int status;
    g_autoptr(Profile) profile = cli_load_operand(&report_verb, argc, argv, &filter, &status);
    if (!profile)
        return status;

    g_autoptr(GArray) listings = functions ? find_listings(profile, functions) : NULL;
    struct source_options sources = {folders, cli_recording(argc, argv)};
    if (json)
        report_json(profile, threads, listings, stdout);
    else if (listings)
        report_lines(profile, listings, &sources, stdout);
    else
        report_text(profile, threads, stdout);
    return status;
}

const struct verb report_verb = {"report", "[FILE]", "Show where the time went",
                                 "unspool report --span checkout --lines parse", run};
