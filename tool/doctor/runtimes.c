#include "doctor/doctor.h"
#include "doctor/finding.h"
#include "record/stack_dump.h"
#include "runtimes/runtime.h"

static int ask_version(const struct runtime *runtime, char *path)
{
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    if (!g_spawn_sync(NULL, (char *[]){path, (char *)runtime->version_option, NULL}, NULL, 0, NULL,
                      NULL, &output, &errors, NULL, NULL))
        return NO_VERSION;
    g_autofree char *both = g_strconcat(output, errors, NULL);
    return version_after(runtime->banner, both);
}

static void check_runtime(const struct runtime *runtime, FILE *out)
{
    g_autofree char *path = g_find_program_in_path(runtime->program);
    int version = path ? ask_version(runtime, path) : NO_VERSION;
    g_autofree char *number = runtime_spell_version(runtime, version);
    g_autofree char *refusal = runtime_refusal(runtime, version);
    if (!path)
        print_finding(out, runtime->name, "absent", "there is no %s on PATH", runtime->program);
    else if (version == NO_VERSION)
        print_finding(out, runtime->name, "unsure", "`%s %s` gave no version of %s", path,
                      runtime->version_option, runtime->name);
    else if (refusal)
        print_finding(out, runtime->name, "partly", "%s; `%s` gets one that is read",
                      refusal + strlen(runtime->name) + 1, runtime->example);
    else
        print_finding(out, runtime->name, "yes", "%s, %s", number, runtime->reach);
}

/* That one of these is absent is no news. */
static void check_unread(const struct runtime *runtime, FILE *out)
{
    g_autofree char *path = g_find_program_in_path(runtime->program);
    if (path && ask_version(runtime, path) != NO_VERSION)
        print_finding(out, runtime->name, "no", "%s", runtime->refusal);
}

void doctor_runtimes(FILE *out)
{
    fputs("\nRuntimes\n", out);
    FOR_EACH_RUNTIME (runtime)
        if (runtime->find_unread_code || runtime->is_unported)
            check_unread(runtime, out);
        else if (runtime->program)
            check_runtime(runtime, out);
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
    g_autoptr(Profile) profile = stack_dump(pid, NULL, notices, &error);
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
