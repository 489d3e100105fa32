#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "probes/live.h"
#include "probes/notes.h"

#define DEFAULT_TIMEOUT 5

extern const struct verb probes_verb;

/* Returns whether every probe that should be published is. */
static bool explain_states(const GPtrArray *listing, int pid)
{
    const struct listed_probe *failed = NULL;
    unsigned waiting = 0, hidden = 0;
    for (unsigned i = 0; i < listing->len; i++) {
        const struct listed_probe *probe = listing->pdata[i];
        failed = probe->error ? probe : failed;
        waiting += probe->state == PROBE_UNPUBLISHED;
        hidden += probe->state == PROBE_HIDDEN;
    }
    if (failed)
        say("process %d could not publish provider %s: %s", pid, failed->provider,
            g_strerror(failed->error));
    else if (waiting || hidden)
        say("tracers cannot see the %s probes until `unspool probes -p %d --publish`",
            waiting ? "unpublished" : "hidden", pid);
    return !failed;
}

static int run(int argc, char **argv)
{
    int pid = G_MININT;
    double timeout = DEFAULT_TIMEOUT;
    gboolean publish = false, json = false;
    const GOptionEntry options[] = {
        {"pid", 'p', 0, G_OPTION_ARG_INT, &pid, "List the probes of a running process", "PID"},
        {"publish", 0, 0, G_OPTION_ARG_NONE, &publish, "First have it publish its lazy probes"},
        {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &timeout,
         "How long to wait for that (" G_STRINGIFY(DEFAULT_TIMEOUT) ")", "SECONDS"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON"},
        {0},
    };
    if (!cli_parse(&probes_verb, options, &argc, &argv))
        return EXIT_USAGE;
    bool live = pid != G_MININT;
    if (argc != (live ? 1 : 2))
        return cli_misuse(&probes_verb, "give either -p PID or one file");
    if (publish && !live)
        return cli_misuse(&probes_verb, "--publish needs a running process, given by -p PID");
    if (!(timeout >= 0))
        return cli_misuse(&probes_verb, "--timeout cannot be negative");

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) listing = listing_new();
    if (publish && !probes_publish(pid, timeout, &error))
        return cli_fail(error);
    if (!(live ? probes_of_process(pid, listing, &error)
               : probes_of_file(argv[1], listing, &error)))
        return cli_fail(error);

    listing_tidy(listing);
    if (json)
        listing_print_json(listing, stdout);
    else if (listing->len > 0)
        listing_print_table(listing, stdout);
    else if (live)
        say("process %d has no probes", pid);
    else
        say("%s has no probes; those that a program defines as it runs need -p PID", argv[1]);
    fflush(stdout);
    return explain_states(listing, pid) || !publish ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb probes_verb = {
    .name = "probes",
    .operands = "(-p PID [--publish] | BINARY)",
    .summary = "List the USDT probes of a file or a running process",
    .example = "unspool probes -p 1234 --publish",
    .run = run,
};
