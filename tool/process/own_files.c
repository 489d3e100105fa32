#include "process/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/root.h"

#define FILE_TIME_SLACK (50 * MILLISECOND) /* files are dated by a coarse clock */

/* The first and last of the numbers on a line of /proc/PID/status. */
static bool read_numbers(const char *status, const char *label, unsigned *first, unsigned *last)
{
    char *at = strstr(status, label);
    if (!at)
        return false;
    *first = *last = strtoul(at + strlen(label), &at, 10);
    while (*at == '\t')
        *last = strtoul(at, &at, 10);
    return true;
}

bool process_identify(const struct process *process, struct identity *identity)
{
    g_autofree char *status = process_file(process, "status", NULL);
    struct process_stat times;
    if (!status || !process_stat((struct process){process->pid, process->pid}, &times) ||
        !read_numbers(status, "\nUid:", &identity->user, &identity->writer))
        return false;

    unsigned outer, inner;
    identity->inner_pid =
        read_numbers(status, "\nNStgid:", &outer, &inner) ? (pid_t)inner : process->pid;
    uint64_t age = clock_read(CLOCK_BOOTTIME) - times.start, now = clock_now();
    identity->started_at = now - MIN(age, now);
    return true;
}

/* Root's files count, as a daemon writes some before it drops privileges; links to them do not. */
bool identity_owns(const struct identity *identity, const struct stat *file)
{
    bool is_its_own = file->st_uid == identity->user || file->st_uid == identity->writer;
    return S_ISREG(file->st_mode) && (is_its_own || (file->st_uid == 0 && file->st_nlink <= 1));
}

bool identity_postdates(const struct identity *identity, const struct stat *file)
{
    uint64_t age = clock_now() - identity->started_at;
    return nanoseconds_of(file->st_mtim) + age + FILE_TIME_SLACK < clock_read(CLOCK_REALTIME);
}

/* Takes an O_PATH descriptor, and looks before it opens: opening a device or a pipe has effects. */
static int open_if_owned(int handle, const struct identity *identity)
{
    if (handle < 0)
        return -1;
    struct stat file;
    if (fstat(handle, &file) == 0 && identity_owns(identity, &file))
        return open_if_regular(handle);
    close(handle);
    errno = EPERM;
    return -1;
}

int process_open_own(const struct process *process, const struct identity *identity,
                     const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    int folder = process_open_folder(process, parent);
    int handle = folder < 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    errno = ENOENT;
    return open_if_owned(handle, identity);
}

static bool leads_to(const char *link, const char *name)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    const char *last = target ? strrchr(target, '/') : NULL;
    if (!last || !g_str_has_prefix(last + 1, name))
        return false;
    const char *rest = last + 1 + strlen(name);
    return !*rest || strcmp(rest, " (deleted)") == 0;
}

int process_open_held(const struct process *process, const struct identity *identity,
                      const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", process->tid);
    g_autoptr(GDir) descriptors = g_dir_open(path, 0, NULL);
    for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_build_filename(path, number, NULL);
        int handle = leads_to(link, name) ? open(link, O_PATH | O_CLOEXEC) : -1;
        if (handle < 0)
            continue;
        /* Asked again of our own descriptor, which the process cannot swap for another. */
        g_autofree char *ours = g_strdup_printf("/proc/self/fd/%d", handle);
        if (leads_to(ours, name))
            return open_if_owned(handle, identity);
        close(handle);
    }
    errno = ENOENT;
    return -1;
}
