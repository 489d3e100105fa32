#include "record/targets.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "record/cgroup.h"

#define RESTART_TIME (100 * MILLISECOND)

static void close_member(void *pidfd_plus_one)
{
    close(GPOINTER_TO_INT(pidfd_plus_one) - 1);
}

void targets_init(struct targets *targets)
{
    *targets = (struct targets){g_array_new(FALSE, FALSE, sizeof(struct process)),
                                g_hash_table_new_full(NULL, NULL, NULL, close_member),
                                epoll_create1(EPOLL_CLOEXEC), .gone_at = NEVER};
}

void targets_clear(struct targets *targets)
{
    g_array_unref(targets->newcomers);
    g_hash_table_unref(targets->members);
    close(targets->exits);
    g_free(targets->cgroup);
    g_clear_pointer(&targets->watch, cgroup_watch_free);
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

/*
 * Keeps the first refusal in `error`. False if the folder is no cgroup. A newcomer may fork before
 * it is observed, and one that was refused may yet become ours, so either calls for another look.
 */
static bool read_cgroup(struct targets *targets, GError **error)
{
    g_autoptr(GArray) pids = cgroup_watch_list(targets->watch);
    targets->needs_look = !pids;
    for (guint i = 0; pids && i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (pid == getpid() || g_hash_table_contains(targets->members, GINT_TO_POINTER(pid)))
            continue;
        targets->needs_look = true;
        targets_add_process(targets, pid, error && !*error ? error : NULL);
    }
    return pids != NULL;
}

bool targets_add_cgroup(struct targets *targets, const char *name, GError **error)
{
    targets->cgroup = cgroup_folder(name);
    targets->watch = cgroup_watch_new(targets->cgroup, targets->exits);
    g_autoptr(GError) refusal = NULL;
    if (!read_cgroup(targets, &refusal))
        return FAIL(error, ENOENT, "%s is not a cgroup; find a process's in /proc/PID/cgroup",
                    name);
    if (targets->newcomers->len > 0)
        return true;
    return FAIL(error, ESRCH, "%s",
                refusal ? refusal->message : "the cgroup has no process; start one in it first");
}

size_t targets_count_threads(const struct targets *targets)
{
    size_t count = 0;
    GHashTableIter members;
    g_hash_table_iter_init(&members, targets->members);
    for (void *pid; g_hash_table_iter_next(&members, &pid, NULL);)
        count += process_thread_count(GPOINTER_TO_INT(pid));
    return count;
}

static bool is_ancestor(pid_t pid, struct process process)
{
    for (struct process_stat stat; process.pid != pid && process_stat(process, &stat);)
        process = (struct process){stat.parent, stat.parent};
    return process.pid == pid;
}

char *targets_own_cgroup(const struct targets *targets, struct process first)
{
    g_autofree char *folder = targets->cgroup ? g_strdup(targets->cgroup) : cgroup_of(first);
    g_autoptr(GArray) pids = folder ? cgroup_list(folder) : NULL;
    guint members = 0;
    for (guint i = 0; pids && i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (g_hash_table_contains(targets->members, GINT_TO_POINTER(pid)))
            members++;
        else if (!targets->cgroup && !is_ancestor(pid, first))
            return NULL;
    }
    return members >= g_hash_table_size(targets->members) ? g_steal_pointer(&folder) : NULL;
}

/* False once it has gone, and has not been made again, as by a restart. */
static bool follow_cgroup(struct targets *targets)
{
    uint64_t now = clock_now();
    targets->needs_look |= cgroup_watch_has_news(targets->watch, targets->members);
    if (!targets->needs_look || !rate_limit_allows(&targets->looks, now))
        return true;
    targets->gone_at = read_cgroup(targets, NULL) ? NEVER : MIN(targets->gone_at, now);
    rate_limit_spend(&targets->looks, now);
    return targets->gone_at == NEVER || now - targets->gone_at < RESTART_TIME;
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
    return (targets->cgroup && follow_cgroup(targets)) || g_hash_table_size(targets->members) > 0;
}
