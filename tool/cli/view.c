#include "cli/recordings.h"

static int port;
static gboolean opens_browser = TRUE;

static const Option options[] = {
    {NULL, "--port", "PORT", "Listen here, not on any free port", INTO(port)},
    {NULL, "--no-open", NULL, "Only print the address", CLEARS(opens_browser)},
    {0},
};

static int run(int count, char **operands)
{
    if (port < 0 || port > G_MAXUINT16)
        return cli_misuse("--port must be from 1 to %d", G_MAXUINT16);
    const char *path = cli_recording(count, operands);
    return path ? cli_view(&(struct view_options){path, port, opens_browser, stdout}) : EXIT_USAGE;
}

const struct verb view_verb = {
    .name = "view",
    .synopsis = "[OPTION...] [FILE]",
    .summary = "Explore a recording in the browser",
    .description = "Serves a flame graph and a timeline on 127.0.0.1 until Ctrl-C, and opens them\n"
                   "with `$BROWSER` or `xdg-open`. FILE is `" DEFAULT_RECORDING "` unless given.",
    .example = "unspool view --thread 'worker*'",
    .page = "views.md",
    .groups = {{"Options", options}, {"Filters", filter_options}},
    .operands = OPERANDS_FILES,
    .run = run,
};
