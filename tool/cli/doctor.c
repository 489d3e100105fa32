#include "doctor/doctor.h"

#include "cli/verb.h"

static int pid;

static const Option options[] = {
    {"-p", "--pid", "PID", "Ask about a process that is running", INTO(pid)},
    {0},
};

static int run(int count, char **operands G_GNUC_UNUSED)
{
    if (pid < 0 || count > 0)
        return cli_misuse("name a process, if any, as -p PID");

    bool can_record = doctor_engines(pid, stdout);
    if (!pid)
        doctor_runtimes(stdout);
    else if (can_record)
        doctor_process(pid, stdout);
    return can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb doctor_verb = {
    .name = "doctor",
    .synopsis = "[-p PID]",
    .summary = "Say what will work here, and how to mend the rest",
    .description = "Tries each engine and looks at the runtimes on `PATH`, or at one process. It\n"
                   "changes no setting, and exits with 1 if nothing can be recorded.",
    .example = "unspool doctor -p $(pgrep -n server)",
    .page = "live.md",
    .groups = {{"Options", options}},
    .run = run,
};
