#include "views/report.h"

#include "cli/cli.h"

extern const struct verb report_verb;

static int run(int argc, char **argv)
{
    gboolean json = FALSE, threads = FALSE;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every function"},
        {"threads", 0, 0, G_OPTION_ARG_NONE, &threads, "Count spans for each thread"},
        {NULL},
    };
    g_auto(Filter) filter = FILTER_INIT;
    if (!cli_parse_filtered(&report_verb, entries, &filter, &argc, &argv))
        return EXIT_USAGE;
    int status;
    g_autoptr(Profile) profile = cli_load_operand(&report_verb, argc, argv, &filter, &status);
    if (profile)
        (json ? report_json : report_text)(profile, threads, stdout);
    return status;
}

const struct verb report_verb = {"report", "[FILE]", "Show where the time went",
                                 "unspool report --span checkout", run};
