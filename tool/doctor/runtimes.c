#include <stdlib.h>

#include "doctor/doctor.h"
#include "doctor/finding.h"
#include "record/glance.h"

#define VERSION(major, minor) ((major)*1000 + (minor))
#define ANY_LATER G_MAXINT

static const struct runtime {
    const char *name, *program, *version_option;
    int oldest, newest;
    const char *reach;   /* in a version that is known */
    const char *example; /* gets such a version */
} runtimes[] = {
    {"Julia", "julia", "--version", VERSION(1, 10), VERSION(1, 12), "launched or attached",
     "juliaup default 1.12"},
    {"HotSpot", "java", "-version", VERSION(17, 0), ANY_LATER, "launched or attached",
     "sudo apt install default-jre"},
    {"CPython", "python3", "--version", VERSION(3, 11), VERSION(3, 13), "launched or attached",
     "conda install python=3.13"},
    {"Node", "node", "--version", VERSION(18, 0), ANY_LATER,
     "launched; to be named when attached, start it with `NODE_OPTIONS='--perf-prof "
     "--interpreted-frames-native-stack'`",
     "conda install nodejs"},
    {".NET", "dotnet", "--list-runtimes", VERSION(8, 0), ANY_LATER,
     "launched; to be named when attached, start it with `DOTNET_PerfMapEnabled=1`",
     "conda install dotnet-runtime"},
    {"LLVM", "lli", "--version", 0, ANY_LATER, "launched or attached"},
};

/* The first "major.minor" that the program prints, or -1. */
static int ask_version(const char *path, const char *option)
{
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    if (!g_spawn_sync(NULL, (char *[]){(char *)path, (char *)option, NULL}, NULL, 0, NULL, NULL,
                      &output, &errors, NULL, NULL))
        return -1;
    g_autofree char *both = g_strconcat(output, errors, NULL);
    g_autoptr(GRegex) pattern = g_regex_new("[ v\"]\\K\\d{1,3}[.\"]", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start, end;
    if (!g_regex_match(pattern, both, 0, &match) || !g_match_info_fetch_pos(match, 0, &start, &end))
        return -1;
    return (int)VERSION(strtol(both + start, NULL, 10), strtol(both + end, NULL, 10) % 1000);
}

static void check_runtime(const struct runtime *runtime, FILE *out)
{
    g_autofree char *path = g_find_program_in_path(runtime->program);
    int version = path ? ask_version(path, runtime->version_option) : -1;
    if (!path)
        print_finding(out, runtime->name, "absent", "there is no %s on PATH", runtime->program);
    else if (version < 0)
        print_finding(out, runtime->name, "unsure", "`%s %s` gave no version", path,
                      runtime->version_option);
    else if (version >= runtime->oldest && version <= runtime->newest)
        print_finding(out, runtime->name, "yes", "%d.%d, %s", version / 1000, version % 1000,
                      runtime->reach);
    else
        print_finding(out, runtime->name, "partly",
                      "%d.%d is not a version that unspool knows, so its functions may go unnamed; "
                      "`%s` gets one that it does",
                      version / 1000, version % 1000, runtime->example);
}

void doctor_runtimes(FILE *out)
{
    fputs("\nRuntimes\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        check_runtime(&runtimes[i], out);
}

static void check_names(const Profile *profile, FILE *out)
{
    guint generated = 0, nameless = 0;
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct function *function = PROFILE_AT(profile, functions, function, i);
        generated += function->kind == FRAME_JIT || function->kind == FRAME_INTERPRETED;
        nameless += g_str_has_prefix(function->name, "[jit+");
    }
    if (generated)
        print_finding(out, "names", nameless ? "partly" : "yes",
                      "%u of the %u generated or interpreted functions on them are named",
                      generated - nameless, generated);
}

void doctor_process(pid_t pid, FILE *out)
{
    fprintf(out, "\nProcess %d\n", pid);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Profile) profile = glance(pid, notices, &error);
    if (!profile) {
        print_finding(out, "stacks", "unsure", "%s", error->message);
        return;
    }
    guint whole = 0;
    const char *reason = NULL;
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(
            profile, stacks, profile_stack, PROFILE_AT(profile, samples, profile_sample, i)->stack);
        whole += !stack->incomplete;
        reason = reason ? reason : stack->incomplete;
    }
    print_finding(out, "stacks", reason ? "partly" : "yes", "%u of %u are whole now%s%s", whole,
                  profile->samples->len, reason ? ": " : "", reason ? reason : "");
    check_names(profile, out);
    for (guint i = 0; i < notices->len; i++)
        print_finding(out, "runtime", "partly", "%s", (const char *)notices->pdata[i]);
}
