#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

bool output_fail(const struct output *output, int failure, GError **error)
{
    bool is_full = failure == ENOSPC || failure == EDQUOT || failure == EFBIG;
    return FAIL(error, failure, "cannot write %s: %s; %schoose another place with -o", output->path,
                g_strerror(failure), is_full ? "make room, or " : "");
}

static bool fail_with_errno(struct output *output, GError **error)
{
    output->failure = errno;
    return output_fail(output, output->failure, error);
}

/* Private, because a profile tells much about a program. */
static void create_hidden(struct output *output)
{
    /* Without a name, nothing is left behind if we are killed. Not every file system allows it. */
    g_autofree char *folder = g_path_get_dirname(output->path);
    output->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    output->is_nameless = output->fd >= 0;
    if (output->is_nameless)
        return;
    output->temporary = g_strconcat(output->path, ".XXXXXX", NULL);
    output->fd = g_mkstemp_full(output->temporary, O_RDWR | O_CLOEXEC, 0600);
}

bool output_create(struct output *output, const char *path, GError **error)
{
    *output = (struct output){.path = path};
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    else
        create_hidden(output);
    return output->fd >= 0 || fail_with_errno(output, error);
}

bool output_put_in_place(struct output *output, GError **error)
{
    if (!output->temporary && !output->is_nameless)
        return true;
    g_autofree char *old = g_strconcat(output->path, ".old", NULL);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", output->fd);
    if ((rename(output->path, old) != 0 && errno != ENOENT) ||
        (output->is_nameless ? linkat(AT_FDCWD, link, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW)
                             : rename(output->temporary, output->path)) != 0)
        return fail_with_errno(output, error);
    g_clear_pointer(&output->temporary, g_free);
    return true;
}

void output_close(struct output *output)
{
    if (output->fd >= 0 && output->temporary)
        unlink(output->temporary);
    if (output->fd >= 0)
        close(output->fd);
    g_free(output->temporary);
}
