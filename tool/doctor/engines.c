/* An engine is tried by opening it, which is where it finds any obstacle, and never starting it. */
#include <unistd.h>

#include "capture/engine.h"
#include "doctor/doctor.h"
#include "doctor/finding.h"
#include "process/capability.h"
#include "record/pipeline.h"
#include "usdt/static_probes.h"

static bool try_engine(const char *name, const struct capture_plan *plan, FILE *out)
{
    g_autoptr(GError) error = NULL;
    struct engine *engine = engine_type_named(name)->open(plan, &error);
    if (!engine) {
        print_finding(out, name, "no", "%s",
                      strcmp(name, "auto") == 0 ? "no engine works" : error->message);
        return false;
    }
    if (strcmp(name, "auto") == 0)
        print_finding(out, name, "yes", "chooses %s", engine->name);
    else if (engine->shortcoming)
        print_finding(out, name, "partly", "%s", engine->shortcoming);
    else
        print_finding(out, name, "yes", "%s", "works in full");
    engine_free(engine);
    return true;
}

static void try_static_probes(const struct capture_plan *plan, FILE *out)
{
    g_autoptr(GError) error = NULL;
    struct static_probes *probes = static_probes_new(plan, "", false, NULL, &error);
    if (probes) {
        print_finding(out, "--probe", "yes", "%s", "for static probes as well as libunspool's");
        static_probes_free(probes);
    } else {
        print_finding(out, "--probe", "partly", "%s", error->message);
    }
}

static void check_attaching(FILE *out)
{
    long scope = kernel_setting(YAMA_SCOPE, 0);
    bool may_trace = has_capability(CAP_SYS_PTRACE);
    const char *fix = scope >= 3 ? "only a reboot with a lower setting lifts that"
                      : geteuid() == 0
                          ? "grant CAP_SYS_PTRACE (in Docker, --cap-add=SYS_PTRACE)"
                          : "use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`";
    if (scope == 0 || (scope < 3 && may_trace))
        print_finding(out, "-p PID", "yes", "for %s processes",
                      may_trace ? "anyone's" : "your own");
    else
        print_finding(out, "-p PID", "no", "Yama forbids it (kernel.yama.ptrace_scope is %ld); %s",
                      scope, fix);
}

bool doctor_engines(pid_t pid, FILE *out)
{
    fputs("Engines\n", out);
    struct command command = {0};
    struct capture_plan plan = {.command = &command, .frequency = DEFAULT_FREQUENCY};
    g_autoptr(GError) error = NULL;
    if (pid ? !process_open(&plan.target, pid, &error)
            : !command_prepare(&command, (char *[]){"true", NULL}, environ, &error)) {
        print_finding(out, "any", "no", "%s", error->message);
        return false;
    }
    if (!pid)
        plan.target = (struct process){command.pid, command.pid};

    struct pipeline *pipeline = pipeline_new();
    plan.sink = pipeline_sink(pipeline);
    g_autofree char *all = engine_type_names();
    g_auto(GStrv) names = g_strsplit(all, "|", 0);
    bool any_works = false;
    for (char **name = names; *name; name++)
        any_works |= try_engine(*name, &plan, out);
    try_static_probes(&plan, out);
    pipeline_free(pipeline);
    if (!pid) {
        command_abandon(&command);
        check_attaching(out);
    }
    return any_works;
}
