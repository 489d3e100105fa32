#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "record/glance.h"
#include "views/backtraces.h"

extern const struct verb stacks_verb;

static int run(int argc, char **argv)
{
    int pid = 0;
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_INT, &pid, "The process to look at", "PID"},
        {NULL},
    };
    if (!cli_parse(&stacks_verb, entries, &argc, &argv))
        return EXIT_USAGE;
    if (pid <= 0 || argc > 1)
        return cli_misuse(&stacks_verb, "give one process, as -p PID");

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Profile) profile = glance(pid, notices, &error);
    if (!profile)
        return cli_fail(error);
    for (guint i = 0; i < notices->len; i++)
        say("%s", (const char *)notices->pdata[i]);
    print_backtraces(profile, stdout);
    return EXIT_SUCCESS;
}

const struct verb stacks_verb = {"stacks", "-p PID", "Print every thread's whole stack, now",
                                 "unspool stacks -p $(pgrep -n julia)", run};
