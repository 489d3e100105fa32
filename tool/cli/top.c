#include "top/top.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cli/cli.h"

#define MAX_SECONDS 1e9

extern const struct verb top_verb;

static int run(int argc, char **argv)
{
    g_autofree char *order_name = NULL;
    int pid = 0;
    double seconds = MAX_SECONDS;
    gboolean wall = FALSE;
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_INT, &pid, "The process to watch", "PID"},
        {"duration", 'd', 0, G_OPTION_ARG_DOUBLE, &seconds, "Stop after this long", "SECONDS"},
        {"wall", 0, 0, G_OPTION_ARG_NONE, &wall, "Sample blocked threads too"},
        {"sort", 0, 0, G_OPTION_ARG_STRING, &order_name, "The first order (self)",
         "self|total|name"},
        {NULL},
    };
    if (!cli_parse(&top_verb, entries, &argc, &argv))
        return EXIT_USAGE;
    enum board_order order = BY_SELF;
    while (order_name && order < ORDER_COUNT && strcmp(order_name, board_order_names[order]) != 0)
        order++;
    if (pid <= 0 || argc > 1)
        return cli_misuse(&top_verb, "give one process, as -p PID");
    if (order == ORDER_COUNT)
        return cli_misuse(&top_verb, "--sort must be self, total or name");
    if (!(seconds > 0 && seconds <= MAX_SECONDS))
        return cli_misuse(&top_verb, "-d must be a positive number of seconds");

    struct record_options options = {
        .files.period = SECOND,
        .engine = engine_type_named("auto"),
        .frequency = DEFAULT_FREQUENCY,
        .duration = (uint64_t)(seconds * SECOND),
        .wall = wall,
        .pids = &pid,
        .pid_count = 1,
    };
    g_autoptr(GError) error = NULL;
    return top(&options, order, &error) ? EXIT_SUCCESS : cli_fail(error);
}

const struct verb top_verb = {"top", "-p PID", "Watch a process's hottest functions, live",
                              "unspool top -p $(pgrep -n node)", run};
