#include "base/text.h"
#include "cli/verb.h"
#include "probes/file.h"
#include "probes/live.h"
#include "probes/print.h"

#define NO_PID G_MININT
#define DEFAULT_TIMEOUT 5

static struct {
    int pid;
    double timeout;
    gboolean publish, json;
} flags = {NO_PID, DEFAULT_TIMEOUT};

static const Option options[] = {
    {"-p", "--pid", "PID", "List the probes of a running process", INTO(flags.pid)},
    {NULL, "--publish", NULL, "First have it publish its lazy probes", SETS(flags.publish)},
    {NULL, "--timeout", "SECONDS", "How long to wait for that (" G_STRINGIFY(DEFAULT_TIMEOUT) ")",
     INTO(flags.timeout)},
    {NULL, "--json", NULL, "Print JSON", SETS(flags.json)},
    {0},
};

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

static int run(int count, char **files)
{
    int pid = flags.pid;
    bool live = pid != NO_PID;
    if (count != (live ? 0 : 1))
        return cli_misuse("give either -p PID or one file");
    if (flags.publish && !live)
        return cli_misuse("--publish needs a running process, given by -p PID");
    if (!(flags.timeout >= 0))
        return cli_misuse("--timeout cannot be negative");

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) listing = listing_new();
    if (flags.publish && !probes_publish(pid, flags.timeout, &error))
        return cli_fail(error);
    if (!(live ? probes_of_process(pid, listing, &error)
               : probes_of_file(files[0], listing, &error)))
        return cli_fail(error);

    listing_tidy(listing);
    if (flags.json)
        listing_print_json(listing, stdout);
    else if (listing->len > 0)
        listing_print_table(listing, stdout);
    else if (live)
        say("process %d has no probes", pid);
    else
        say("%s has no probes; those that a program defines as it runs need -p PID", files[0]);
    fflush(stdout);
    return explain_states(listing, pid) || !flags.publish ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb probes_verb = {
    .name = "probes",
    .synopsis = "[OPTION...] (-p PID | BINARY)",
    .summary = "List the USDT probes of a file or a running process",
    .description =
        "Lists the USDT probes of an ELF or Mach-O file, or those of a running process,\n"
        "with the ones that it has defined as it runs and the state of each.",
    .example = "unspool probes -p 1234 --publish",
    .page = "probes.md",
    .groups = {{"Options", options}},
    .operands = OPERANDS_FILES,
    .run = run,
};
