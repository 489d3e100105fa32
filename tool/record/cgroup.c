/*
 * A process joins a cgroup by a write to one of its files, which inotify reports. But it can also
 * be born there, from a parent outside, and nothing reports that as such. Whoever may open perf
 * events on the cgroup hears of its exec. For others, the sign is that a new id has been given out.
 */
#include "record/cgroup.h"

#include <mntent.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf/events.h"

#define SILENT_BIRTH_INTERVAL (5 * SECOND) /* for a newcomer that calls neither exec nor fork */

enum {
    RING_SIZE = 16 << 10
};

struct cgroup_watch {
    char *folder;
    int inotify;
    bool is_deaf; /* to some change that inotify would report */

    ino_t inode;
    struct perf_events execs;
    bool hears_execs;

    int ids;
    long last_id;
    uint64_t listed_at;
};

char *cgroup_folder(const char *name)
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

char *cgroup_of(struct process process)
{
    g_autofree char *text = process_file(&process, "cgroup", NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (g_str_has_prefix(line, "0::"))
            return cgroup_folder(line + strlen("0::"));
    return NULL;
}

static void watch_folder(struct cgroup_watch *self, const char *folder, uint32_t changes)
{
    self->is_deaf |= inotify_add_watch(self->inotify, folder, changes | IN_ONLYDIR) < 0;
}

/* False if the folder is no cgroup. `watch` may be NULL. */
static bool list_folder(const char *folder, GArray *pids, struct cgroup_watch *watch)
{
    if (watch) /* first, so that nothing falls between the two */
        watch_folder(watch, folder, IN_MODIFY | IN_CREATE);
    g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
    g_autofree char *list = NULL;
    if (!g_file_get_contents(path, &list, NULL, NULL))
        return false;
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0)
            g_array_append_val(pids, pid);
    }
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *child = g_build_filename(folder, name, NULL);
        struct stat file;
        if (lstat(child, &file) == 0 && S_ISDIR(file.st_mode))
            list_folder(child, pids, watch);
    }
    return true;
}

static GArray *list(const char *folder, struct cgroup_watch *watch)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    return list_folder(folder, pids, watch) ? g_steal_pointer(&pids) : NULL;
}

GArray *cgroup_list(const char *folder)
{
    return list(folder, NULL);
}

struct cgroup_watch *cgroup_watch_new(const char *folder, int poller)
{
    struct cgroup_watch *self = g_new(struct cgroup_watch, 1);
    *self = (struct cgroup_watch){g_canonicalize_filename(folder, NULL),
                                  inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                  .ids = process_open_last_id()};
    epoll_ctl(poller, EPOLL_CTL_ADD, self->inotify, &(struct epoll_event){EPOLLIN | EPOLLET});
    return self;
}

void cgroup_watch_free(struct cgroup_watch *self)
{
    if (self->hears_execs)
        perf_events_close(&self->execs);
    close(self->inotify);
    close(self->ids);
    g_free(self->folder);
    g_free(self);
}

/* A service that is restarted gets a new cgroup of the same name. */
static void listen_for_execs(struct cgroup_watch *self)
{
    struct stat folder;
    if (stat(self->folder, &folder) != 0 || folder.st_ino == self->inode)
        return;
    self->inode = folder.st_ino;
    if (self->hears_execs)
        perf_events_close(&self->execs);
    struct perf_request request = {perf_software_event(PERF_COUNT_SW_DUMMY), .ring_size = RING_SIZE,
                                   .cgroup = self->folder};
    request.attributes.comm = true;
    request.attributes.disabled = false;
    self->hears_execs = perf_events_open(&self->execs, &request, NULL);
}

GArray *cgroup_watch_list(struct cgroup_watch *self)
{
    self->is_deaf = false;
    self->listed_at = clock_now();
    self->last_id = process_last_id(self->ids);
    g_autofree char *parent = g_path_get_dirname(self->folder);
    watch_folder(self, parent, IN_DELETE); /* a cgroup does not report its own end */
    listen_for_execs(self);
    return list(self->folder, self);
}

struct search {
    GHashTable *known;
    bool has_found;
};

static void find_unknown(void *context, const struct perf_event_header *record,
                         const struct perf_identity *identity, unsigned cpu G_GNUC_UNUSED)
{
    struct search *search = context;
    search->has_found |= record->type == PERF_RECORD_LOST ||
                         (record->type != PERF_RECORD_EXIT &&
                          !g_hash_table_contains(search->known, GUINT_TO_POINTER(identity->pid)));
}

bool cgroup_watch_has_news(struct cgroup_watch *self, GHashTable *known)
{
    struct search search = {known, self->is_deaf};
    for (char changes[4096]; read(self->inotify, changes, sizeof changes) > 0;)
        search.has_found = true;
    if (self->hears_execs)
        perf_events_drain(&self->execs, find_unknown, &search);
    if (search.has_found)
        return true;
    if (self->hears_execs && clock_now() - self->listed_at < SILENT_BIRTH_INTERVAL)
        return false;
    return !self->last_id || process_last_id(self->ids) != self->last_id;
}
