#include "output/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/error.h"
#include "base/same_file.h"
#include "base/text.h"
#include "profile/shared_writer.h"

bool output_fail(const char *path, int failure, GError **error)
{
    if (failure == EPIPE || failure == READER_STALLED)
        return FAIL(error, failure, "cannot write %s: its reader has %s; give -o a file", path,
                    failure == EPIPE ? "gone" : "stopped reading");
    bool is_full = failure == ENOSPC || failure == EDQUOT || failure == EFBIG;
    return FAIL(error, failure, "cannot write %s: %s; %schoose another place with -o", path,
                g_strerror(failure), is_full ? "make room, or " : "");
}

static bool fail(struct output *output, int failure, GError **error)
{
    output->failure = failure;
    return output_fail(output->path, failure, error);
}

static char *old_name(const char *path)
{
    return g_strconcat(path, ".old", NULL);
}

/* Private, because a profile tells much about a program. */
static bool create_hidden(struct output *output, GError **error)
{
    /* Without a name, nothing is left behind if we are killed. Not every file system allows it. */
    g_autofree char *folder = g_path_get_dirname(output->path);
    output->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (output->fd < 0) {
        output->temporary = g_strconcat(output->path, ".XXXXXX", NULL);
        output->fd = g_mkstemp_full(output->temporary, O_RDWR | O_CLOEXEC, 0600);
    }
    if (output->fd < 0)
        return fail(output, errno, error);
    fcntl(output->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    return true;
}

static bool check_names(struct output *output, GError **error)
{
    struct stat file;
    if (lstat(output->path, &file) != 0)
        return (errno == ENOENT && *output->path) || fail(output, errno, error);
    if (S_ISDIR(file.st_mode))
        return fail(output, EISDIR, error);
    g_autofree char *old = old_name(output->path);
    bool exists = lstat(old, &file) == 0;
    if (exists ? S_ISREG(file.st_mode) || S_ISLNK(file.st_mode) : errno == ENOENT)
        return true;
    output->failure = exists ? EEXIST : errno;
    return FAIL(error, output->failure,
                "cannot keep the earlier recording as %s: %s; move one of them, or choose another "
                "place with -o",
                old,
                !exists                 ? g_strerror(output->failure)
                : S_ISDIR(file.st_mode) ? "that is a folder"
                                        : "that is not a regular file");
}

bool output_create(struct output *output, const char *path, GError **error)
{
    *output = (struct output){g_strdup(path), .fd = -1};
    return check_names(output, error) && create_hidden(output, error);
}

bool output_is_being_written(const char *path)
{
    struct stat file;
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_RDLCK};
    bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return is_locked;
}

/* Returns 0, or an errno value: EEXIST if the name is in use. */
static int take_name(struct output *output, const char *path)
{
    if (!output->temporary) {
        g_autofree char *ours = g_strdup_printf("/proc/self/fd/%d", output->fd);
        return linkat(AT_FDCWD, ours, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
    }
    /* Some file systems cannot do this in one step. */
    if (renameat2(AT_FDCWD, output->temporary, AT_FDCWD, path, RENAME_NOREPLACE) != 0) {
        if (lstat(path, &(struct stat){0}) == 0)
            return EEXIST;
        if (rename(output->temporary, path) != 0)
            return errno;
    }
    g_clear_pointer(&output->temporary, g_free);
    return 0;
}

/* The first of shop.fxt, shop.2.fxt, shop.3.fxt and so on that is free. */
static bool take_unused_name(struct output *output, GError **error)
{
    g_autofree char *wanted = g_strdup(output->path);
    const char *suffix = g_str_has_suffix(wanted, RECORDING_SUFFIX) ? RECORDING_SUFFIX : "";
    int failure, stem = (int)(strlen(wanted) - strlen(suffix));
    for (unsigned number = 2; (failure = take_name(output, output->path)) == EEXIST; number++) {
        g_free(output->path);
        output->path = g_strdup_printf("%.*s.%u%s", stem, wanted, number, suffix);
    }
    return failure == 0 || fail(output, failure, error);
}

/* Returns NULL, or why the file has to stay. */
static char *move_aside(const char *path)
{
    g_autofree char *old = old_name(path);
    struct stat file;
    if (lstat(path, &file) != 0)
        return NULL;
    if (!S_ISREG(file.st_mode))
        return g_strdup_printf("%s is no longer a regular file", path);
    const char *busy = output_is_being_written(path)  ? path
                       : output_is_being_written(old) ? old
                                                      : NULL;
    if (busy)
        return g_strdup_printf("another recording is being written to %s", busy);
    if (rename(path, old) != 0 && errno != ENOENT)
        return g_strdup_printf("cannot rename %s to %s: %s", path, old, g_strerror(errno));
    return NULL;
}

bool output_put_in_place(struct output *output, GError **error)
{
    g_autofree char *wanted = g_strdup(output->path), *obstacle = move_aside(wanted);
    if (!take_unused_name(output, error))
        return false;
    if (!g_str_equal(output->path, wanted))
        say("%s; this one goes to %s", obstacle ?: "another recording has just taken the name",
            output->path);
    return true;
}

static bool copy_whole(struct output *to, int from, GError **error)
{
    off_t offset = 0;
    for (ssize_t count; (count = sendfile(to->fd, from, &offset, 1 << 30)) != 0;)
        if (count < 0 && errno != EINTR)
            return fail(to, errno, error);
    return true;
}

bool output_recover(struct output *output, GError **error)
{
    struct stat ours;
    if (fstat(output->fd, &ours) != 0 || path_is_file(output->path, &ours))
        return true;
    g_autofree char *former = g_steal_pointer(&output->path), *old = old_name(former);
    if (ours.st_nlink > 0) {
        say("%s was renamed during the recording", former);
        output->path = path_is_file(old, &ours) ? g_steal_pointer(&old) : NULL;
        return true;
    }
    /* A file that has lost its last name cannot be given another. */
    struct output copy = {g_strdup(former)};
    bool is_copied = create_hidden(&copy, error) && copy_whole(&copy, output->fd, error) &&
                     take_unused_name(&copy, error);
    if (is_copied) {
        say("%s was removed during the recording, which has been written again", former);
        output->path = g_steal_pointer(&copy.path);
    }
    g_prefix_error(error, "the recording is lost, as its file was removed meanwhile: ");
    output_close(&copy);
    return is_copied;
}

void output_close(struct output *output)
{
    if (output->fd >= 0 && output->temporary)
        unlink(output->temporary);
    if (output->fd >= 0)
        close(output->fd);
    g_free(output->temporary);
    g_free(output->path);
}
