#include "views/report.h"

#include "cli/cli.h"

extern const struct verb report_verb;

static int run(int argc, char **argv)
{
    gboolean json = FALSE;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON, with every function"},
        {NULL},
    };
    int status = EXIT_USAGE;
    g_autoptr(Profile) profile = cli_parse(&report_verb, entries, &argc, &argv)
                                     ? cli_load(&report_verb, argc, argv, &status)
                                     : NULL;
    if (profile)
        (json ? report_json : report_text)(profile, stdout);
    return status;
}

const struct verb report_verb = {"report", "[FILE]", "Show where the time went",
                                 "unspool report --json", run};
