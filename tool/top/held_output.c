#include "top/held_output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

enum {
    KEPT_BYTES = 1 << 20
};

bool held_output_begin(struct held_output *held, GError **error)
{
    if (!(held->file = tmpfile()))
        return FAIL(error, errno, "cannot make a file in /tmp for the command's output: %s",
                    g_strerror(errno));
    int output = fileno(held->file), null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fcntl(output, F_SETFD, FD_CLOEXEC);
    fcntl(output, F_SETFL, O_APPEND);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        held->streams[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (fd != STDIN_FILENO || isatty(fd))
            dup2(fd == STDIN_FILENO ? null : output, fd);
    }
    close(null);
    return true;
}

void held_output_restore(struct held_output *held)
{
    for (int fd = 0; held->file && fd <= STDERR_FILENO; fd++) {
        if (held->streams[fd] >= 0 && dup2(held->streams[fd], fd) == fd)
            close(held->streams[fd]);
        held->streams[fd] = -1;
    }
}

static off_t first_kept(const struct held_output *held)
{
    struct stat file;
    return fstat(fileno(held->file), &file) == 0 ? MAX(file.st_size - KEPT_BYTES, 0) : 0;
}

void held_output_trim(const struct held_output *held)
{
    if (held->file)
        fallocate(fileno(held->file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  first_kept(held));
}

void held_output_end(struct held_output *held)
{
    if (!held->file)
        return;
    held_output_restore(held);
    fflush(stdout);
    off_t first = first_kept(held);
    if (first > 0)
        say("the command wrote more than this last megabyte; `record` passes on all of it");
    fseeko(held->file, first, SEEK_SET);
    char bytes[BUFSIZ];
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, held->file));)
        fwrite(bytes, 1, size, stderr);
    g_clear_pointer(&held->file, fclose);
}
