#include "views/view.h"

#include "cli/cli.h"

extern const struct verb view_verb;

static int serve(Profile *profile, const struct view_options *options)
{
    g_autoptr(GError) error = NULL;
    return view(profile, options, &error) ? EXIT_SUCCESS : cli_fail(error);
}

void cli_view(const char *path)
{
    Profile *profile = cli_load(path, &FILTER_INIT);
    if (profile)
        serve(profile, &(struct view_options){path, .opens_browser = true, .out = stderr});
}

static int run(int argc, char **argv)
{
    int port = 0;
    gboolean opens_browser = TRUE;
    const GOptionEntry entries[] = {
        {"port", 0, 0, G_OPTION_ARG_INT, &port, "Listen here, not on any free port", "PORT"},
        {"no-open", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &opens_browser,
         "Only print the address"},
        {NULL},
    };
    g_auto(Filter) filter = FILTER_INIT;
    if (!cli_parse_filtered(&view_verb, entries, &filter, &argc, &argv))
        return EXIT_USAGE;
    if (port < 0 || port > G_MAXUINT16)
        return cli_misuse(&view_verb, "--port must be from 1 to %d", G_MAXUINT16);

    int status;
    Profile *profile = cli_load_operand(&view_verb, argc, argv, &filter, &status);
    struct view_options options = {cli_recording(argc, argv), port, opens_browser, stdout};
    return profile ? serve(profile, &options) : status;
}

const struct verb view_verb = {"view", "[FILE]", "Explore a recording in the browser",
                               "unspool view --thread 'worker*'", run};
