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

typedef struct {
    char *path, *engine, *cgroup;
    char **pid_lists, **patterns;
    int frequency;
    double seconds;
    gboolean wall, probe_stacks, scheduling, sets_up, view;
} Flags;

static void flags_clear(Flags *flags)
{
    g_free(flags->path);
    g_free(flags->engine);
    g_free(flags->cgroup);
    g_strfreev(flags->pid_lists);
    g_strfreev(flags->patterns);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool parse_flags(Flags *flags, Series *series, const char *engines, int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &flags->path,
         "Write here, not to " DEFAULT_RECORDING, "FILE"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &flags->frequency,
         "Samples a second, for each thread (997)", "HZ"},
        {"duration", 'd', 0, G_OPTION_ARG_DOUBLE, &flags->seconds,
         "Stop after this long, ending a COMMAND", "SECONDS"},
        {"wall", 0, 0, G_OPTION_ARG_NONE, &flags->wall, "Sample blocked threads too"},
        {"probe", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags->patterns,
         "Record these probes, such as 'shop:*'; may be repeated", "PROVIDER:NAME"},
        {"probe-stacks", 0, 0, G_OPTION_ARG_NONE, &flags->probe_stacks,
         "Record the stack at each hit of a static probe"},
        {"scheduling", 0, 0, G_OPTION_ARG_NONE, &flags->scheduling,
         "Record when each thread ran (implied by spans, probes and --wall)"},
        {"no-scheduling", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &flags->scheduling,
         "Never record that"},
        {"engine", 0, 0, G_OPTION_ARG_STRING, &flags->engine, "How to take samples (auto)",
         engines},
        {"no-setup", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &flags->sets_up,
         "Add no settings for Node, .NET or PostgreSQL to the COMMAND"},
        {"pid", 'p', 0, G_OPTION_ARG_STRING_ARRAY, &flags->pid_lists,
         "Record a process that is running; may be repeated", "PID"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &flags->cgroup, "Record every process in a cgroup",
         "PATH"},
        {"view", 0, 0, G_OPTION_ARG_NONE, &flags->view, "Then open the recording in the browser"},
        {NULL},
    };
    g_autofree GOptionEntry *all_entries = series_add_options(series, entries);
    return cli_parse(&record_verb, all_entries, argc, argv);
}

static int run(int argc, char **argv)
{
    g_auto(Flags) flags = {.frequency = DEFAULT_FREQUENCY,
                           .seconds = NO_DURATION,
                           .scheduling = SCHEDULING_WITH_EVENTS,
                           .sets_up = TRUE};
    g_auto(Series) series = SERIES_INIT;
    g_autofree char *engines = engine_type_names();
    if (!parse_flags(&flags, &series, engines, &argc, &argv))
        return EXIT_OWN_FAILURE;
    g_autoptr(GArray) pids = parse_pids(flags.pid_lists);
    if (!pids)
        return MISUSE("-p takes process ids, such as 1234 or 1234,1240");
    if ((pids->len > 0 || flags.cgroup) == (argc > 1))
        return MISUSE("give either -p PID or -- COMMAND");
    if (flags.frequency < 1 || flags.frequency > MAX_FREQUENCY)
        return MISUSE("-F must be from 1 to %d", MAX_FREQUENCY);
    if (flags.seconds != NO_DURATION && !(flags.seconds > 0 && flags.seconds <= MAX_SECONDS))
        return MISUSE("-d must be a positive number of seconds");
    g_autoptr(GError) error = NULL;
    g_autofree char *probes = probe_patterns_join(flags.patterns, &error);
    if (!probes || !series_prepare(&series, &error))
        return MISUSE("%s", error->message);
    if (flags.probe_stacks && !*probes)
        return MISUSE("--probe-stacks needs --probe");
    if (flags.view && series.period)
        return MISUSE("--view opens one recording, so it cannot go with --every");

    struct record_options options = {
        .files = {flags.path ? flags.path : DEFAULT_RECORDING, series.period, series.keep,
                  series.pusher},
        .engine = engine_type_named(flags.engine ? flags.engine : "auto"),
        .frequency = flags.frequency,
        .duration = flags.seconds == NO_DURATION ? 0 : (uint64_t)(flags.seconds * SECOND) + 1,
        .wall = flags.wall,
        .timeline = {probes, flags.scheduling, flags.probe_stacks},
        .pids = (pid_t *)pids->data,
        .pid_count = pids->len,
        .cgroup = flags.cgroup,
        .command = argc > 1 ? argv + 1 : NULL,
        .sets_up = flags.sets_up,
    };
    return options.engine ? record_then_view(&options, flags.view)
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
