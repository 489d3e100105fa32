#include "launch/leftovers.h"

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

struct leftovers *leftovers_find(const struct process *process,
                                 const struct launch_setting *setting, const char *added)
{
    struct identity identity;
    if (!process_identify(process, &identity))
        return NULL;
    g_auto(GStrv) environment = process_words(process, "environ");
    g_auto(GStrv) arguments = process_words(process, "cmdline");
    struct caused_files files = setting->files(added, environment, arguments, identity.inner_pid);
    g_autofree char *path = files.jit_log;
    struct leftovers *leftovers = g_new(struct leftovers, 1);
    *leftovers = (struct leftovers){
        .identity = identity,
        .signature = setting->signature,
        .jit_log_folder = path ? open_parent(process, path) : -1,
        .jit_log = path ? g_path_get_basename(path) : NULL,
        .working_folders = g_array_new(FALSE, FALSE, sizeof(int)),
        .byproduct = files.byproduct,
    };
    g_array_set_clear_func(leftovers->working_folders, close_element);
    if (leftovers->jit_log_folder < 0 ||
        !has_written(&identity, leftovers->jit_log_folder, leftovers->jit_log))
        g_clear_pointer(&leftovers, leftovers_free);
    return leftovers;
}

void leftovers_free(struct leftovers *leftovers)
{
    if (leftovers->jit_log_folder >= 0)
        close(leftovers->jit_log_folder);
    g_array_unref(leftovers->working_folders);
    g_free(leftovers->jit_log);
    g_free(leftovers->byproduct);
    g_free(leftovers);
}

static bool is_same_folder(int one, int other)
{
    struct stat left, right;
    return fstat(one, &left) == 0 && fstat(other, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

void leftovers_follow(struct leftovers *leftovers, const struct process *process, int watcher)
{
    GArray *folders = leftovers->working_folders;
    int folder = leftovers->byproduct ? open_working_folder(process) : -1;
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

static void remove_byproducts(const struct leftovers *leftovers, int folder)
{
    g_autofree char *path = path_of(folder);
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(leftovers->byproduct);
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_pattern_spec_match_string(pattern, name) &&
            has_written(&leftovers->identity, folder, name))
            unlinkat(folder, name, 0);
}

static bool has_signature(const struct leftovers *leftovers)
{
    char start[SIGNATURE_REACH];
    int fd = openat(leftovers->jit_log_folder, leftovers->jit_log,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, start, sizeof start);
    close(fd);
    return size > 0 && memmem(start, size, leftovers->signature, strlen(leftovers->signature));
}

void leftovers_remove(struct leftovers *leftovers, bool keeps_jit_log)
{
    for (guint i = 0; i < leftovers->working_folders->len; i++)
        remove_byproducts(leftovers, g_array_index(leftovers->working_folders, int, i));
    if (leftovers->jit_log_folder < 0 ||
        !has_written(&leftovers->identity, leftovers->jit_log_folder, leftovers->jit_log))
        return;
    leftovers->is_recognised = has_signature(leftovers);
    if (leftovers->is_recognised && !keeps_jit_log) {
        unlinkat(leftovers->jit_log_folder, leftovers->jit_log, 0);
        close(leftovers->jit_log_folder);
        leftovers->jit_log_folder = -1;
    }
}

bool leftovers_holds(const struct leftovers *leftovers, int fd)
{
    for (guint i = 0; i < leftovers->working_folders->len; i++)
        if (g_array_index(leftovers->working_folders, int, i) == fd)
            return true;
    return fd == leftovers->jit_log_folder;
}
