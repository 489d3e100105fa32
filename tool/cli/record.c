#include "record/record.h"

#include "base/clock.h"
#include "base/error.h"
#include "cli/alloc_interval.h"
#include "cli/recordings.h"
#include "cli/series.h"
#include "spans/probe_patterns.h"

enum {
    MAX_FREQUENCY = 100000
};

#define NO_DURATION (-G_MAXDOUBLE)

static struct {
    char *output, *engine, *cgroup, *alloc;
    char **pids, **probes;
    int frequency, scheduling;
    double seconds;
    gboolean wall, probe_stacks, sets_up, view;
} flags = {
    .output = DEFAULT_RECORDING,
    .engine = "auto",
    .frequency = DEFAULT_FREQUENCY,
    .scheduling = SCHEDULING_WITH_EVENTS,
    .seconds = NO_DURATION,
    .sets_up = TRUE,
};

static const Option options[] = {
    {"-p", "--pid", "PID", "Record a process that is running; may be repeated", INTO(flags.pids)},
    {NULL, "--cgroup", "PATH", "Record every process in a cgroup", INTO(flags.cgroup)},
    {"-o", "--output", "FILE", "Write here, not to " DEFAULT_RECORDING, INTO(flags.output)},
    {"-F", "--frequency", "HZ", "Samples a second, for each thread (997)", INTO(flags.frequency)},
    {"-d", "--duration", "SECONDS", "Stop after this long, ending a COMMAND", INTO(flags.seconds)},
    {NULL, "--wall", NULL, "Sample blocked threads too", SETS(flags.wall)},
    {NULL, "--alloc", "[=BYTES]", "Sample allocations too, one for each BYTES (512K)",
     INTO(flags.alloc)},
    {NULL, "--engine", "ENGINE", "How to take samples (auto)", INTO(flags.engine),
     engine_type_names},
    {NULL, "--probe", "PROVIDER:NAME", "Record these probes, such as 'shop:*'; may be repeated",
     INTO(flags.probes)},
    {NULL, "--probe-stacks", NULL, "Record the stack at each hit of a static probe",
     SETS(flags.probe_stacks)},
    {NULL, "--scheduling", NULL, "Record when each thread ran, even in a plain profile",
     SETS(flags.scheduling)},
    {NULL, "--no-scheduling", NULL, "Do not, even with spans, probes or --wall",
     CLEARS(flags.scheduling)},
    {NULL, "--no-setup", NULL, "Add no option to a database server's command",
     CLEARS(flags.sets_up)},
    {NULL, "--view", NULL, "Then open the recording in the browser", SETS(flags.view)},
    {0},
};

/* Takes lists as pgrep and pidof print them. */
static bool parse_pids(GArray *pids, GError **error)
{
    for (char **list = flags.pids; list && *list; list++) {
        g_autofree char *text = g_strstrip(g_strdup(*list));
        g_auto(GStrv) words = g_strsplit_set(text, ", \n", 0);
        for (char **word = words; word == words || *word; word++) {
            gint64 number;
            if (!*word || !g_ascii_string_to_signed(*word, 10, 0, G_MAXINT, &number, NULL))
                return FAIL(error, 0, "-p takes process ids, such as 1234 or 1234,1240");
            g_array_append_val(pids, (pid_t){(pid_t)number});
        }
    }
    return true;
}

static bool check_flags(bool has_command, GError **error)
{
    g_autofree char *engines = engine_type_names();
    if ((flags.pids || flags.cgroup) == has_command)
        return FAIL(error, 0, "give either -p PID or -- COMMAND");
    if (flags.frequency < 1 || flags.frequency > MAX_FREQUENCY)
        return FAIL(error, 0, "-F must be from 1 to %d", MAX_FREQUENCY);
    if (flags.seconds != NO_DURATION && !(flags.seconds > 0 && flags.seconds <= MAX_SECONDS))
        return FAIL(error, 0, "-d must be a positive number of seconds");
    if (flags.probe_stacks && !flags.probes)
        return FAIL(error, 0, "--probe-stacks needs --probe");
    return engine_type_named(flags.engine) || FAIL(error, 0, "--engine must be one of %s", engines);
}

static bool open_destination(struct archive_options *files, GError **error)
{
    struct destination *destination = files->destination;
    if (!destination_find(destination, files->path, error))
        return false;
    if (destination->is_stream && files->period)
        return FAIL(error, 0, "a file for each period cannot go to %s; give -o a folder",
                    files->path);
    if (destination->is_stream && flags.view)
        return FAIL(error, 0, "--view cannot read back from %s; give -o a file", files->path);
    return destination_open(destination, error);
}

static int record_then_view(struct record_options request)
{
    if (flags.view && request.files.period) {
        cli_misuse("--view opens one recording, so it cannot go with --every");
        return EXIT_OWN_FAILURE;
    }
    __attribute__((cleanup(destination_clear))) struct destination destination;
    request.files.destination = &destination;
    g_autoptr(GError) error = NULL;
    if (!open_destination(&request.files, &error)) {
        cli_fail(error);
        return EXIT_OWN_FAILURE;
    }
    int status = record(&request);
    if (flags.view && destination.written && status != EXIT_OWN_FAILURE)
        cli_view(&(struct view_options){destination.written, .opens_browser = true, .out = stderr});
    return destination.is_lost ? EXIT_OWN_FAILURE : status;
}

static int run(int count, char **command)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *probes = probe_patterns_join(flags.probes, &error);
    struct archive_options files = {flags.output};
    uint64_t alloc_interval;
    if (!probes || !parse_pids(pids, &error) || !check_flags(count > 0, &error) ||
        !parse_alloc_interval(flags.alloc, &alloc_interval, &error) ||
        !series_prepare(&files, &error)) {
        cli_misuse("%s", error->message);
        return EXIT_OWN_FAILURE; /* any other status may be the command's own */
    }

    int status = record_then_view((struct record_options){
        .files = files,
        .engine = engine_type_named(flags.engine),
        .frequency = flags.frequency,
        .duration = flags.seconds == NO_DURATION ? 0 : (uint64_t)(flags.seconds * SECOND) + 1,
        .wall = flags.wall,
        .alloc_interval = alloc_interval,
        .timeline = {probes, flags.scheduling, flags.probe_stacks},
        .pids = (pid_t *)pids->data,
        .pid_count = pids->len,
        .cgroup = flags.cgroup,
        .command = count > 0 ? command : NULL,
        .sets_up = flags.sets_up,
    });
    g_clear_pointer(&files.pusher, pusher_free);
    return status;
}

const struct verb record_verb = {
    .name = "record",
    .synopsis = "[OPTION...] (-p PID | --cgroup PATH | -- COMMAND...)",
    .summary = "Record whole stacks from a command or a running process",
    .description =
        "Records the stacks and spans of a command, or of running processes, with their\n"
        "threads and children, until they end or Ctrl-C. An earlier recording is kept as\n"
        "`FILE.old`. Exits with the command's status, or with 125 if unspool has failed.",
    .example = "unspool record -- ./server",
    .page = "record.md",
    .groups = {{"Options", options}, {"For days of recording", series_options}},
    .operands = OPERANDS_COMMAND,
    .trouble = EXIT_OWN_FAILURE,
    .run = run,
};
