#include "record/record.h"

#include "base/clock.h"
#include "cli/cli.h"

enum {
    DEFAULT_FREQUENCY = 997,
    MAX_FREQUENCY = 100000,
    NO_PID = G_MININT
};

#define NO_DURATION (-G_MAXDOUBLE)
#define MAX_SECONDS 1e9

extern const struct verb record_verb;

/* Every other status may be the command's own. */
#define MISUSE(...) (cli_misuse(&record_verb, __VA_ARGS__), EXIT_OWN_FAILURE)

static int run(int argc, char **argv)
{
    g_autofree char *path = NULL;
    g_autofree char *engine = NULL;
    g_autofree char *engines = engine_type_names();
    int frequency = DEFAULT_FREQUENCY, pid = NO_PID;
    double seconds = NO_DURATION;
    gboolean wall = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write here, not to " DEFAULT_RECORDING,
         "FILE"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &frequency,
         "Samples a second, for each thread (997)", "HZ"},
        {"duration", 'd', 0, G_OPTION_ARG_DOUBLE, &seconds,
         "Stop after this long, ending a COMMAND", "SECONDS"},
        {"wall", 0, 0, G_OPTION_ARG_NONE, &wall, "Sample blocked threads too"},
        {"engine", 0, 0, G_OPTION_ARG_STRING, &engine, "How to take samples (auto)", engines},
        {"pid", 'p', 0, G_OPTION_ARG_INT, &pid, "Record a process that is running", "PID"},
        {NULL},
    };
    if (!cli_parse(&record_verb, entries, &argc, &argv))
        return EXIT_OWN_FAILURE;
    if ((pid != NO_PID) == (argc > 1))
        return MISUSE("give either -p PID or -- COMMAND");
    if (frequency < 1 || frequency > MAX_FREQUENCY)
        return MISUSE("-F must be from 1 to %d", MAX_FREQUENCY);
    if (seconds != NO_DURATION && !(seconds > 0 && seconds <= MAX_SECONDS))
        return MISUSE("-d must be a positive number of seconds");

    struct record_options options = {
        .path = path ? path : DEFAULT_RECORDING,
        .engine = engine_type_named(engine ? engine : "auto"),
        .frequency = frequency,
        .duration = seconds == NO_DURATION ? 0 : (uint64_t)(seconds * SECOND) + 1,
        .wall = wall,
        .pid = pid,
        .command = argc > 1 ? argv + 1 : NULL,
    };
    return options.engine ? record(&options) : MISUSE("--engine must be one of %s", engines);
}

const struct verb record_verb = {
    "record",
    "(-p PID | -- COMMAND...)",
    "Record whole stacks from a command or a running process",
    "unspool record -- julia script.jl",
    run,
    .runs_command = true,
};
