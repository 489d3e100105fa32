#include "record/targets.h"

#include <errno.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

static void close_member(void *pidfd_plus_one)
{
    close(GPOINTER_TO_INT(pidfd_plus_one) - 1);
}

void targets_init(struct targets *targets)
{
    *targets = (struct targets){g_array_new(FALSE, FALSE, sizeof(struct process)),
                                g_hash_table_new_full(NULL, NULL, NULL, close_member),
                                epoll_create1(EPOLL_CLOEXEC)};
}

void targets_clear(struct targets *targets)
{
    g_array_unref(targets->newcomers);
    g_hash_table_unref(targets->members);
    close(targets->exits);
    g_free(targets->cgroup);
}

void targets_watch(struct targets *targets, struct process process)
{
    if (g_hash_table_contains(targets->members, GINT_TO_POINTER(process.pid)))
        return;
    int pidfd = (int)syscall(SYS_pidfd_open, process.pid, 0);
    epoll_ctl(targets->exits, EPOLL_CTL_ADD, pidfd,
              &(struct epoll_event){EPOLLIN, {.fd = process.pid}});
    g_hash_table_insert(targets->members, GINT_TO_POINTER(process.pid), GINT_TO_POINTER(pidfd + 1));
    g_array_append_val(targets->newcomers, process);
}

bool targets_add_process(struct targets *targets, pid_t id, GError **error)
{
    struct process process;
    if (!process_open(&process, id, error))
        return false;
    if (process.pid == getpid())
        return FAIL(error, EINVAL, "process %d is this recorder; choose another", id);
    targets_watch(targets, process);
    return true;
}

/* Keeps the first refusal in `error`. False if the folder is no cgroup. */
static bool read_cgroup(struct targets *targets, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
    g_autofree char *list = NULL;
    if (!g_file_get_contents(path, &list, NULL, NULL))
        return false;
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0 && pid != getpid() &&
            !g_hash_table_contains(targets->members, GINT_TO_POINTER(pid)))
            targets_add_process(targets, pid, error && !*error ? error : NULL);
    }
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *child = g_build_filename(folder, name, NULL);
        if (!g_file_test(child, G_FILE_TEST_IS_SYMLINK))
            read_cgroup(targets, child, error);
    }
    return true;
}

/* The name is as /proc/PID/cgroup and systemctl show it, or else a path. */
static char *find_cgroup(const char *name)
{
    char *folder = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && !folder && (mount = getmntent(mounts));) {
        g_autofree char *path = g_build_filename(mount->mnt_dir, name, NULL);
        if (g_str_equal(mount->mnt_type, "cgroup2") && g_file_test(path, G_FILE_TEST_IS_DIR))
            folder = g_steal_pointer(&path);
    }
    if (mounts)
        endmntent(mounts);
    return folder ? folder : g_strdup(name);
}

bool targets_add_cgroup(struct targets *targets, const char *name, GError **error)
{
    targets->cgroup = find_cgroup(name);
    g_autoptr(GError) refusal = NULL;
    if (!read_cgroup(targets, targets->cgroup, &refusal))
        return FAIL(error, ENOENT, "%s is not a cgroup; find a process's in /proc/PID/cgroup",
                    name);
    if (targets->newcomers->len > 0)
        return true;
    return FAIL(error, ESRCH, "%s",
                refusal ? refusal->message : "the cgroup has no process; start one in it first");
}

bool targets_update(struct targets *targets)
{
    struct epoll_event exited;
    while (epoll_wait(targets->exits, &exited, 1, 0) == 1 &&
           g_hash_table_remove(targets->members, GINT_TO_POINTER(exited.data.fd)))
        continue;
    /* Without pidfds, as under some seccomp filters. */
    GHashTableIter members;
    g_hash_table_iter_init(&members, targets->members);
    for (void *pid, *pidfd_plus_one; g_hash_table_iter_next(&members, &pid, &pidfd_plus_one);)
        if (!pidfd_plus_one && kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH)
            g_hash_table_iter_remove(&members);
    return (targets->cgroup && read_cgroup(targets, targets->cgroup, NULL)) ||
           g_hash_table_size(targets->members) > 0;
}
