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

bool output_create(struct output *output, const char *path, GError **error)
{
    *output = (struct output){.path = path};
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        /* Private, because a profile tells much about a program. */
        output->temporary = g_strconcat(path, ".XXXXXX", NULL);
        output->fd = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, 0600);
    }
    return output->fd >= 0 || output_fail(output, errno, error);
}

bool output_put_in_place(struct output *output, GError **error)
{
    g_autofree char *old = g_strconcat(output->path, ".old", NULL);
    if (output->temporary && ((rename(output->path, old) != 0 && errno != ENOENT) ||
                              rename(output->temporary, output->path) != 0))
        return output_fail(output, errno, error);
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
