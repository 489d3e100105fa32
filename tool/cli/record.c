#include "record/record.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/series.h"
#include "collect/probe_patterns.h"

enum {

    MAX_FREQUENCY = 100000
};

#define NO_DURATION (-G_MAXDOUBLE)
#define MAX_SECONDS 1e9

extern const struct verb record_verb;

/* Every other status may be the command's own. */
#define MISUSE(...) (cli_misuse(&record_verb, __VA_ARGS__), EXIT_OWN_FAILURE)

/* As pgrep and pidof print them. NULL if one is no number. */
static GArray *parse_pids(char **lists)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (; lists && *lists; lists++) {
        g_auto(GStrv) words = g_strsplit_set(g_strstrip(*lists), ", \n", 0);
        for (char **word = words; word == words || *word; word++) {
            gint64 number;
            if (!*word || !g_ascii_string_to_signed(*word, 10, 0, G_MAXINT, &number, NULL))
                return NULL;
            g_array_append_val(pids, (pid_t){(pid_t)number});
        }
    }
    return g_steal_pointer(&pids);
}

/* From EXIT_OWN_FAILURE to 127, the status says that nothing was recorded. */
static int record_then_view(const struct record_options *options, bool view)
{
    int status = record(options);
    if (view && (status < EXIT_OWN_FAILURE || status > 127))
        cli_view(options->files.path);
    return status;
}

static int run(int argc, char **argv)
{
    g_autofree char *path = NULL;
    g_autofree char *engine = NULL;
    g_autofree char *engines = engine_type_names();
    g_autofree char *cgroup = NULL;
    g_auto(GStrv) pid_lists = NULL;
    int frequency = DEFAULT_FREQUENCY;
    double seconds = NO_DURATION;
    gboolean wall = FALSE, probe_stacks = FALSE, sets_up = TRUE, view = FALSE;
    g_auto(GStrv) patterns = NULL;
    gboolean scheduling = SCHEDULING_WITH_EVENTS;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write here, not to " DEFAULT_RECORDING,
         "FILE"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &frequency,
         "Samples a second, for each thread (997)", "HZ"},
        {"duration", 'd', 0, G_OPTION_ARG_DOUBLE, &seconds,
         "Stop after this long, ending a COMMAND", "SECONDS"},
        {"wall", 0, 0, G_OPTION_ARG_NONE, &wall, "Sample blocked threads too"},
        {"probe", 0, 0, G_OPTION_ARG_STRING_ARRAY, &patterns,
         "Record these probes, such as 'shop:*'; may be repeated", "PROVIDER:NAME"},
        {"probe-stacks", 0, 0, G_OPTION_ARG_NONE, &probe_stacks,
         "Record the stack at each hit of a static probe"},
        {"scheduling", 0, 0, G_OPTION_ARG_NONE, &scheduling,
         "Record when each thread ran (implied by spans, probes and --wall)"},
        {"no-scheduling", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &scheduling,
         "Never record that"},
        {"engine", 0, 0, G_OPTION_ARG_STRING, &engine, "How to take samples (auto)", engines},
        {"no-setup", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &sets_up,
         "Add no settings for Node or .NET to the COMMAND's environment"},
        {"pid", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &pid_lists,
         "Record a process that is running; may be repeated", "PID"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &cgroup, "Record every process in a cgroup",
         "PATH"},
        {"view", 0, 0, G_OPTION_ARG_NONE, &view, "Then open the recording in the browser"},
        {NULL},
    };
    g_auto(Series) series = SERIES_INIT;
    g_autofree GOptionEntry *all_entries = series_add_options(&series, entries);
    if (!cli_parse(&record_verb, all_entries, &argc, &argv))
        return EXIT_OWN_FAILURE;
    g_autoptr(GArray) pids = parse_pids(pid_lists);
    if (!pids)
        return MISUSE("-p takes process ids, such as 1234 or 1234,1240");
    if ((pids->len > 0 || cgroup) == (argc > 1))
        return MISUSE("give either -p PID or -- COMMAND");
    if (frequency < 1 || frequency > MAX_FREQUENCY)
        return MISUSE("-F must be from 1 to %d", MAX_FREQUENCY);
    if (seconds != NO_DURATION && !(seconds > 0 && seconds <= MAX_SECONDS))
        return MISUSE("-d must be a positive number of seconds");
    g_autoptr(GError) error = NULL;
    g_autofree char *probes = probe_patterns_join(patterns, &error);
    if (!probes || !series_prepare(&series, &error))
        return MISUSE("%s", error->message);
    if (probe_stacks && !*probes)
        return MISUSE("--probe-stacks needs --probe");
    if (view && series.period)
        return MISUSE("--view opens one recording, so it cannot go with --every");

    struct record_options options = {
        .files = {path ? path : DEFAULT_RECORDING, series.period, series.keep, series.pusher},
        .engine = engine_type_named(engine ? engine : "auto"),
        .frequency = frequency,
        .duration = seconds == NO_DURATION ? 0 : (uint64_t)(seconds * SECOND) + 1,
        .wall = wall,
        .timeline = {probes, scheduling, probe_stacks},
        .pids = (pid_t *)pids->data,
        .pid_count = pids->len,
        .cgroup = cgroup,
        .command = argc > 1 ? argv + 1 : NULL,
        .sets_up = sets_up,
    };
    return options.engine ? record_then_view(&options, view)
                          : MISUSE("--engine must be one of %s", engines);
}

const struct verb record_verb = {
    "record",
    "(-p PID | -- COMMAND...)",
    "Record whole stacks from a command or a running process",
    "unspool record -- julia script.jl",
    run,
    .runs_command = true,
};
