#include "record/litter.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "process/root.h"

enum {
    MAX_WORKING_FOLDERS = 16,
    SIGNATURE_REACH = 4096,
};

static char *path_of(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

/* Stricter than for reading: a root recorder removes nothing that the process could not. */
static bool has_written(const struct identity *identity, int folder, const char *name)
{
    struct stat file;
    return fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode) &&
           file.st_uid == identity->writer && !identity_postdates(identity, &file);
}

static int open_working_folder(const struct process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cwd", process->tid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_parent(const struct process *process, const char *path)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", process->tid);
    g_autofree char *working = g_path_is_absolute(path) ? NULL : g_file_read_link(link, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *absolute = g_build_filename(working ? working : "/", parent, NULL);
    return process_open_folder(process, absolute);
}

static void close_element(void *fd)
{
    close(*(int *)fd);
}

struct litter *litter_find(const struct process *process, const struct launch_setting *setting,
                           const char *added)
{
    struct identity identity;
    if (!process_identify(process, &identity))
        return NULL;
    g_auto(GStrv) environment = process_words(process, "environ");
    g_auto(GStrv) arguments = process_words(process, "cmdline");
    struct caused_files files = setting->files(added, environment, arguments, identity.inner_pid);
    g_autofree char *path = files.journal;
    struct litter *litter = g_new(struct litter, 1);
    *litter = (struct litter){
        .identity = identity,
        .signature = setting->signature,
        .journal_folder = path ? open_parent(process, path) : -1,
        .journal = path ? g_path_get_basename(path) : NULL,
        .working_folders = g_array_new(FALSE, FALSE, sizeof(int)),
        .byproduct = files.byproduct,
    };
    g_array_set_clear_func(litter->working_folders, close_element);
    if (litter->journal_folder < 0 ||
        !has_written(&identity, litter->journal_folder, litter->journal))
        g_clear_pointer(&litter, litter_free);
    return litter;
}

void litter_free(struct litter *litter)
{
    if (litter->journal_folder >= 0)
        close(litter->journal_folder);
    g_array_unref(litter->working_folders);
    g_free(litter->journal);
    g_free(litter->byproduct);
    g_free(litter);
}

static bool is_same_folder(int one, int other)
{
    struct stat left, right;
    return fstat(one, &left) == 0 && fstat(other, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

void litter_follow(struct litter *litter, const struct process *process, int watcher)
{
    GArray *folders = litter->working_folders;
    int folder = litter->byproduct ? open_working_folder(process) : -1;
    if (folder < 0)
        return;
    for (guint i = folders->len; i-- > 0;)
        if (is_same_folder(folder, g_array_index(folders, int, i)))
            g_array_remove_index(folders, i);
    if (folders->len == MAX_WORKING_FOLDERS)
        g_array_remove_index(folders, 0);
    g_array_append_val(folders, folder);
    g_autofree char *path = path_of(folder);
    inotify_add_watch(watcher, path, IN_CREATE);
}

static void remove_byproducts(const struct litter *litter, int folder)
{
    g_autofree char *path = path_of(folder);
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(litter->byproduct);
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_pattern_spec_match_string(pattern, name) &&
            has_written(&litter->identity, folder, name))
            unlinkat(folder, name, 0);
}

static bool has_signature(const struct litter *litter)
{
    char start[SIGNATURE_REACH];
    int fd = openat(litter->journal_folder, litter->journal,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, start, sizeof start);
    close(fd);
    return size > 0 && memmem(start, size, litter->signature, strlen(litter->signature));
}

void litter_remove(struct litter *litter, bool keeps_journal)
{
    for (guint i = 0; i < litter->working_folders->len; i++)
        remove_byproducts(litter, g_array_index(litter->working_folders, int, i));
    if (litter->journal_folder < 0 ||
        !has_written(&litter->identity, litter->journal_folder, litter->journal))
        return;
    litter->is_recognised = has_signature(litter);
    if (litter->is_recognised && !keeps_journal) {
        unlinkat(litter->journal_folder, litter->journal, 0);
        close(litter->journal_folder);
        litter->journal_folder = -1;
    }
}

bool litter_holds(const struct litter *litter, int fd)
{
    for (guint i = 0; i < litter->working_folders->len; i++)
        if (g_array_index(litter->working_folders, int, i) == fd)
            return true;
    return fd == litter->journal_folder;
}
