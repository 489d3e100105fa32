#include "output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/same_file.h"
#include "base/text.h"
#include "output/file.h"

enum {
    MAX_LINKS = 40
};

/* Such a link stands for an open file, which its text need not name. */
static bool is_in_proc(const char *link)
{
    g_autofree char *folder = g_path_get_dirname(link);
    struct statfs filesystem;
    return statfs(folder, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* Replaces the path of a link by that of its target. */
static bool follow(char **link)
{
    g_autofree char *target = g_file_read_link(*link, NULL);
    if (!target)
        return false;
    const char *slash = g_path_is_absolute(target) ? NULL : strrchr(*link, '/');
    g_autofree char *followed = *link;
    *link = g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - followed) : 0, followed, target);
    return true;
}

bool destination_find(struct destination *self, const char *given, GError **error)
{
    bool is_dash = g_str_equal(given, "-");
    *self = (struct destination){g_strdup(is_dash ? "/proc/self/fd/1" : given), is_dash, -1};
    struct stat file;
    for (int links = 0; !self->is_stream && lstat(self->path, &file) == 0; links++) {
        if (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))
            break;
        self->is_stream = !S_ISLNK(file.st_mode) || is_in_proc(self->path);
        /* Or anyone who can write to the folder could have root replace any file. */
        if (!self->is_stream && file.st_uid != geteuid() && file.st_uid != 0)
            return FAIL(error, EPERM,
                        "cannot write %s: it is another user's link; give -o the file itself",
                        self->path);
        if (!self->is_stream && (links == MAX_LINKS || !follow(&self->path)))
            return output_fail(given, ELOOP, error);
    }
    return true;
}

/* The number of a descriptor of ours that the path stands for, or -1. */
static int descriptor_named(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    struct stat found;
    guint64 number;
    return stat(folder, &found) == 0 && path_is_file("/proc/self/fd", &found) &&
                   g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT, &number, NULL)
               ? (int)number
               : -1;
}

static int open_stream(const char *path)
{
    /* Opening it anew would lose its offset, and fails for a socket or another user's pipe. */
    int ours = descriptor_named(path);
    if (ours >= 0)
        return fcntl(ours, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int flags = O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC, fd = open(path, flags | O_NONBLOCK);
    struct stat file;
    if (fd >= 0 || errno != ENXIO || stat(path, &file) != 0 || !S_ISFIFO(file.st_mode))
        return fd;
    /* It ends a recording even in a script's background job, which is started with it ignored. */
    sighandler_t inherited = signal(SIGINT, SIG_DFL);
    say("waiting for a reader of %s", path);
    fd = open(path, flags);
    signal(SIGINT, inherited);
    return fd;
}

bool destination_open(struct destination *self, GError **error)
{
    if (!self->is_stream)
        return true;
    self->fd = open_stream(self->path);
    struct stat stream = {0};
    int failure = self->fd < 0 || fstat(self->fd, &stream) != 0 ? errno : 0;
    if (descriptor_named(self->path) == STDOUT_FILENO) {
        g_free(self->path);
        self->path = g_strdup("standard output");
    }
    if (failure)
        return output_fail(self->path, failure, error);
    if (isatty(self->fd))
        return FAIL(error, EINVAL, "%s is a terminal; redirect it, or give -o a file", self->path);
    if (S_ISCHR(stream.st_mode))
        return true;
    if (fd_is_file(STDERR_FILENO, &stream))
        return FAIL(error, EINVAL,
                    "messages would be mixed into the recording; send standard error elsewhere");
    if (fd_is_file(STDOUT_FILENO, &stream))
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return true;
}

void destination_clear(struct destination *self)
{
    if (self->fd >= 0)
        close(self->fd);
    g_free(self->path);
    g_free(self->written);
}
