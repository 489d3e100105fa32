#include "views/report.h"

#include "base/text.h"
#include "cli/recordings.h"
#include "profile/choose.h"
#include "profile/filter.h"

static struct {
    gboolean json, by_thread;
    char **functions, **folders;
} flags;

static const Option options[] = {
    {NULL, "--json", NULL, "Print JSON, with every function", SETS(flags.json)},
    {NULL, "--by-thread", NULL, "Count spans for each thread", SETS(flags.by_thread)},
    {NULL, "--lines", "FUNCTION", "Show its source, with samples per line", INTO(flags.functions)},
    {NULL, "--source", "FOLDER", "Look for source files here", INTO(flags.folders)},
    {0},
};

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

static int run(int count, char **operands)
{
    const char *path = cli_recording(count, operands);
    if (!path)
        return EXIT_USAGE;
    g_autoptr(Profile) profile = cli_load(path);
    if (!profile)
        return EXIT_FAILURE;

    g_autoptr(GArray) listings = flags.functions ? find_listings(profile, flags.functions) : NULL;
    if (flags.json)
        report_json(profile, flags.by_thread, listings, stdout);
    else if (listings)
        report_lines(profile, listings, &(struct source_options){flags.folders, path}, stdout);
    else
        report_text(profile, flags.by_thread, flags.folders, stdout);
    return EXIT_SUCCESS;
}

const struct verb report_verb = {
    .name = "report",
    .synopsis = "[OPTION...] [FILE]",
    .summary = "Show where the time went",
    .description =
        "Prints your hottest functions and lines, with what the runtime did for them.\n"
        "Then come all functions, the call tree, the threads, the spans, and what is\n"
        "incomplete or lost. FILE is `" DEFAULT_RECORDING "` unless given. A filter may be\n"
        "repeated, and in its name `*` and `?` are wildcards.",
    .example = "unspool report --span checkout --lines parse",
    .page = "report.md",
    .groups = {{"Options", options}, {"Filters", filter_options}},
    .operands = OPERANDS_FILES,
    .run = run,
};
