#include "base/text.h"
#include "cli/verb.h"
#include "record/stack_dump.h"
#include "views/backtraces.h"

static int pid, wants_tasks;

static const Option options[] = {
    {"-p", "--pid", "PID", "The process to look at", INTO(pid)},
    {NULL, "--tasks", NULL, "List suspended tasks as well, and what they wait on",
     SETS(wants_tasks)},
    {0},
};

static int run(int count, char **operands G_GNUC_UNUSED)
{
    if (pid <= 0 || count > 0)
        return cli_misuse("give one process, as -p PID");

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_auto(TaskDump) tasks = {0};
    g_autoptr(Profile) profile = stack_dump(pid, wants_tasks ? &tasks : NULL, notices, &error);
    if (!profile)
        return cli_fail(error);
    for (guint i = 0; i < notices->len; i++)
        say("%s", (const char *)notices->pdata[i]);
    print_backtraces(profile, stdout);
    if (wants_tasks)
        print_tasks(tasks.groups, tasks.profile, stdout);
    return EXIT_SUCCESS;
}

const struct verb stacks_verb = {
    .name = "stacks",
    .synopsis = "-p PID [--tasks]",
    .summary = "Print every thread's whole stack, now",
    .description = "Prints every thread's stack, innermost first, with files and lines. A blocked\n"
                   "thread is not woken, and a running one is paused for some microseconds.",
    .example = "unspool stacks -p $(pgrep -n server)",
    .page = "live.md",
    .groups = {{"Options", options}},
    .run = run,
};
