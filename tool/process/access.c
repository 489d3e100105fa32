/* The kernel refuses with a bare EPERM for half a dozen reasons. This works out which. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "process/capability.h"
#include "process/process.h"

static long status_field(const struct process *process, const char *name)
{
    g_autofree char *status = process_file(process, "status", NULL);
    g_autofree char *label = g_strdup_printf("\n%s:", name);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 10) : -1;
}

pid_t process_tracer(const struct process *process)
{
    long tracer = status_field(process, "TracerPid");
    return (pid_t)MAX(tracer, 0);
}

/* The files of a process that has changed its user, or has asked for privacy, belong to root. */
static bool is_private(const struct process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", process->tid);
    struct stat file;
    return stat(path, &file) == 0 && file.st_uid != geteuid();
}

void process_explain_refusal(const struct process *process, GError **error)
{
    pid_t pid = process->pid;
    long scope = kernel_setting(YAMA_SCOPE, 0), tracer = process_tracer(process);
    long owner = status_field(process, "Uid");
    bool is_root = geteuid() == 0;

    if (!is_root && owner != geteuid())
        error_set(
            error, EPERM,
            "process %d belongs to another user (uid %ld); run unspool as that user or with sudo",
            pid, owner);
    else if (!is_root && is_private(process))
        error_set(
            error, EPERM,
            "process %d is not dumpable (it is setuid, or asked not to be); run unspool with sudo",
            pid);
    else if (scope >= 3)
        error_set(error, EPERM,
                  "Yama forbids reading process %d (kernel.yama.ptrace_scope is %ld); only a "
                  "reboot with a lower setting lifts that",
                  pid, scope);
    else if (tracer > 0)
        error_set(error, EBUSY,
                  "process %d is held by the debugger or tracer %ld; detach that first", pid,
                  tracer);
    else if (scope > 0 && !is_root && !has_capability(CAP_SYS_PTRACE))
        error_set(error, EPERM,
                  "Yama forbids reading process %d (kernel.yama.ptrace_scope is %ld); %suse sudo, "
                  "or run `sudo sysctl kernel.yama.ptrace_scope=0`",
                  pid, scope, scope == 1 ? "start it with `unspool record -- COMMAND`, " : "");
    else
        error_set(error, EPERM,
                  "a security policy forbids reading process %d; grant CAP_SYS_PTRACE (in Docker, "
                  "--cap-add=SYS_PTRACE)",
                  pid);
}

/* 0 if the thread's memory can be read, ESRCH if it has none. */
static int try_reading(const struct process *process)
{
    uint8_t byte;
    return PROCESS_READ(process, 0, &byte) || errno == EFAULT ? 0 : errno;
}

bool process_open(struct process *process, pid_t id, GError **error)
{
    *process = (struct process){id, id};
    process->pid = (pid_t)status_field(process, "Tgid");
    if (process->pid <= 0)
        return FAIL(error, ESRCH, "there is no process %d; find the right id with `pgrep NAME`",
                    id);

    g_autoptr(GArray) threads = process_threads(process->pid);
    int refusal = ESRCH;
    for (guint i = 0; i < threads->len && refusal == ESRCH; i++) {
        process->tid = g_array_index(threads, pid_t, i);
        refusal = try_reading(process);
    }
    if (refusal == ESRCH)
        return FAIL(error, ESRCH,
                    "process %d has exited or is a kernel thread; choose a running program", id);
    if (refusal)
        process_explain_refusal(process, error);
    return refusal == 0;
}
