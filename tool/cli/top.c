#include "top/top.h"

#include "base/clock.h"
#include "cli/alloc_interval.h"
#include "cli/recordings.h"
#include "profile/measure.h"

static struct {
    int pid;
    double seconds;
    gboolean wall;
    char *order, *alloc, *measure;
} flags = {.seconds = MAX_SECONDS, .order = "self"};

static const Option options[] = {
    {"-p", "--pid", "PID", "The process to watch", INTO(flags.pid)},
    {"-d", "--duration", "SECONDS", "Stop after this long", INTO(flags.seconds)},
    {NULL, "--wall", NULL, "Sample blocked threads too", SETS(flags.wall)},
    {NULL, "--alloc", "[=BYTES]", "Show allocations, a sample for each BYTES (512K)",
     INTO(flags.alloc)},
    {NULL, "--measure", MEASURE_CHOICES, "What to count first; bytes imply --alloc",
     INTO(flags.measure)},
    {NULL, "--sort", "self|total|name", "The first order (self)", INTO(flags.order)},
    {0},
};

static int run(int count, char **command)
{
    enum function_table_order order = 0;
    while (order < ORDER_COUNT && !g_str_equal(flags.order, function_table_order_names[order]))
        order++;
    bool is_bare_pid = count == 1 && !command[0][strspn(command[0], "0123456789")];
    if (flags.pid < 0 || (flags.pid > 0) == (count > 0) || is_bare_pid)
        return cli_misuse("give one process, as -p PID, or a command after --");
    if (order == ORDER_COUNT)
        return cli_misuse("--sort must be self, total or name");
    if (!(flags.seconds > 0 && flags.seconds <= MAX_SECONDS))
        return cli_misuse("-d must be a positive number of seconds");
    enum measure measure = flags.alloc ? MEASURE_ALLOCATED : MEASURE_TIME;
    if (flags.measure && !cli_parse_measure(flags.measure, &measure))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    uint64_t alloc_interval;
    if (!parse_alloc_interval(flags.alloc
                                  ?: measure == MEASURE_TIME ? NULL
                                                             : "",
                              &alloc_interval, &error))
        return cli_misuse("%s", error->message);

    struct record_options request = {
        .files.period = SECOND,
        .engine = engine_type_named("auto"),
        .frequency = DEFAULT_FREQUENCY,
        .duration = (uint64_t)(flags.seconds * SECOND) + 1,
        .wall = flags.wall,
        .alloc_interval = alloc_interval,
        .pids = &flags.pid,
        .pid_count = count == 0,
        .command = count > 0 ? command : NULL,
    };
    return top(request, order, measure) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb top_verb = {
    .name = "top",
    .synopsis = "[OPTION...] (-p PID | -- COMMAND...)",
    .summary = "Watch a process's hottest functions, live",
    .description =
        "Shows your hottest functions and lines and then all functions, renewed each\n"
        "second. The keys `s`, `t` and `n` sort by self, total and name, `a` counts all\n"
        "since the start, `m` changes the measure under `--alloc`, and `q` quits. In a\n"
        "pipe it prints one screen each second. A command's output waits until the end.",
    .example = "unspool top -p $(pgrep -n server)",
    .page = "live.md",
    .groups = {{"Options", options}},
    .operands = OPERANDS_COMMAND,
    .run = run,
};
