#include "capture/wait_cause.h"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/stat.h>

enum {
    MAX_WATCHED = 8, /* descriptors that are worth looking at, in a poll or select */
    SELECT_SETS = 3,
};

static bool is_terminal(unsigned major)
{
    return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
           major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

/* The file's server is not asked, since that may be the very thing that hangs. */
static enum wait_kind kind_of_descriptor(struct process thread, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/fd/%d", thread.pid, thread.tid, fd);
    struct statx file;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
        return WAIT_OTHER;
    switch (file.stx_mode & S_IFMT) {
    case S_IFSOCK:
        return WAIT_NETWORK;
    case S_IFIFO:
        return WAIT_PIPE;
    case S_IFCHR:
        return is_terminal(file.stx_rdev_major) ? WAIT_TERMINAL : WAIT_OTHER;
    case S_IFREG:
    case S_IFDIR:
    case S_IFBLK:
        return WAIT_FILE;
    default:
        return WAIT_OTHER;
    }
}

/* A timeout on a socket is commonly made with a poll, and so is a sleep. */
static enum wait_kind kind_of_watched(struct process thread, const int *fds, size_t count)
{
    enum wait_kind common = WAIT_SLEEP;
    for (size_t i = 0; i < count; i++) {
        enum wait_kind kind = kind_of_descriptor(thread, fds[i]);
        if (kind == WAIT_OTHER || kind == WAIT_FILE || (i > 0 && kind != common))
            return WAIT_POLL;
        common = kind;
    }
    return common;
}

static enum wait_kind kind_of_poll(struct process thread, const struct system_call *call)
{
    struct pollfd list[MAX_WATCHED];
    uint32_t length = (uint32_t)call->arguments[1];
    if (length > MAX_WATCHED ||
        !process_read_all(&thread, call->arguments[0], list, length * sizeof *list))
        return WAIT_POLL;
    int fds[MAX_WATCHED];
    size_t count = 0;
    for (uint32_t i = 0; i < length; i++)
        if (list[i].fd >= 0)
            fds[count++] = list[i].fd;
    return kind_of_watched(thread, fds, count);
}

static enum wait_kind kind_of_select(struct process thread, const struct system_call *call)
{
    uint32_t limit = (uint32_t)call->arguments[0];
    if (limit > FD_SETSIZE)
        return WAIT_POLL;
    int fds[MAX_WATCHED];
    size_t count = 0;
    for (int set = 1; set <= SELECT_SETS; set++) {
        uint8_t bits[FD_SETSIZE / 8] = {0};
        if (call->arguments[set] &&
            !process_read_all(&thread, call->arguments[set], bits, (limit + 7) / 8))
            return WAIT_POLL;
        for (uint32_t fd = 0; fd < limit; fd++) {
            if (!(bits[fd / 8] >> fd % 8 & 1))
                continue;
            if (count == MAX_WATCHED)
                return WAIT_POLL;
            fds[count++] = (int)fd;
        }
    }
    return kind_of_watched(thread, fds, count);
}

enum wait_kind wait_cause(struct process thread, const struct system_call *call)
{
    if (call->number == NO_SYSTEM_CALL)
        return process_thread_sleeps_deeply(&thread) ? WAIT_PAGING : WAIT_OTHER;
    if (call->sp <= UINT32_MAX && call->pc <= UINT32_MAX) /* a 32-bit call has another number */
        return WAIT_OTHER;
    struct call_meaning meaning = system_call_meaning(call->number);
    switch (meaning.clue) {
    case CLUE_DESCRIPTOR:
        return kind_of_descriptor(thread, (int)call->arguments[0]);
    case CLUE_POLL_LIST:
        return kind_of_poll(thread, call);
    case CLUE_SELECT_SETS:
        return kind_of_select(thread, call);
    case CLUE_DEPTH:
        return process_thread_sleeps_deeply(&thread) ? meaning.kind : WAIT_OTHER;
    default:
        return meaning.kind;
    }
}
