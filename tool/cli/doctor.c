#include "doctor/doctor.h"

#include <stdlib.h>

#include "cli/cli.h"

extern const struct verb doctor_verb;

static int run(int argc, char **argv)
{
    int pid = 0;
    const GOptionEntry entries[] = {
        {"pid", 'p', 0, G_OPTION_ARG_INT, &pid, "Ask about a process that is running", "PID"},
        {NULL},
    };
    if (!cli_parse(&doctor_verb, entries, &argc, &argv))
        return EXIT_USAGE;
    if (pid < 0 || argc > 1)
        return cli_misuse(&doctor_verb, "name a process, if any, as -p PID");

    bool can_record = doctor_engines(pid, stdout);
    if (!pid)
        doctor_runtimes(stdout);
    else if (can_record)
        doctor_process(pid, stdout);
    return can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb doctor_verb = {"doctor", "[-p PID]",
                                 "Say what will work here, and how to mend the rest",
                                 "unspool doctor -p $(pgrep -n java)", run};
