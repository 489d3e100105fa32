#include "process/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sys/handover_linux.h"

enum {
    BACKLOG = 4096,
    MAX_SILENT_CALLERS = 128,
};

struct inbox {
    int listener;
    bool closing;
    bool is_stuck;  /* a caller could not be accepted, as when descriptors have run out */
    GQueue callers; /* sockets that have connected and sent nothing yet, oldest first */
};

struct inbox *inbox_new(uint64_t address)
{
    struct sockaddr_un name;
    socklen_t size = usp_sys_recorder_address(address, &name);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return NULL;
    if (bind(listener, (struct sockaddr *)&name, size) != 0 || listen(listener, BACKLOG) != 0) {
        close(listener);
        return NULL;
    }
    struct inbox *inbox = g_new0(struct inbox, 1);
    inbox->listener = listener;
    return inbox;
}

static int next_caller(struct inbox *inbox)
{
    return GPOINTER_TO_INT(g_queue_pop_head(&inbox->callers));
}

void inbox_free(struct inbox *inbox)
{
    while (inbox->callers.length > 0)
        close(next_caller(inbox));
    close(inbox->listener);
    g_free(inbox);
}

int inbox_fd(const struct inbox *inbox)
{
    return inbox->is_stuck ? -1 : inbox->listener;
}

/* Returns false if the caller may yet send something. */
static bool hear_out(int caller, inbox_handler *handler, void *context)
{
    /* CMSG_LEN, not CMSG_SPACE, whose padding would let a second descriptor in. */
    union {
        char bytes[CMSG_SPACE(sizeof(int))];
        struct cmsghdr header;
    } control = {{0}};
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    if (recvmsg(caller, &message, MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
    if (control.header.cmsg_type != SCM_RIGHTS || control.header.cmsg_len != CMSG_LEN(sizeof(int)))
        return true;

    int fd;
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    struct ucred peer;
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0)
        handler(context, peer.pid, fd);
    close(fd);
    return true;
}

static void serve(struct inbox *inbox, int caller, inbox_handler *handler, void *context)
{
    if (inbox->closing)
        shutdown(caller, SHUT_RD);
    if (hear_out(caller, handler, context))
        close(caller);
    else
        g_queue_push_tail(&inbox->callers, GINT_TO_POINTER(caller));
    if (inbox->callers.length > MAX_SILENT_CALLERS)
        close(next_caller(inbox));
}

bool inbox_receive(struct inbox *inbox, inbox_handler *handler, void *context)
{
    for (guint waiting = inbox->callers.length; waiting > 0; waiting--)
        serve(inbox, next_caller(inbox), handler, context);
    guint silent_before = inbox->callers.length;
    for (int accepted = 0; accepted <= BACKLOG; accepted++) {
        int caller = accept4(inbox->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        inbox->is_stuck = caller < 0 && errno != EAGAIN;
        if (caller < 0)
            break;
        serve(inbox, caller, handler, context);
    }
    return inbox->callers.length > silent_before;
}

void inbox_close(struct inbox *inbox, inbox_handler *handler, void *context)
{
    inbox->closing = true;
    shutdown(inbox->listener, SHUT_RD);
    inbox_receive(inbox, handler, context);
}

int inbox_reopen_memory(int fd, struct stat *status)
{
    struct statfs filesystem;
    if (fstatfs(fd, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC &&
        fstat(fd, status) == 0 && S_ISREG(status->st_mode)) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        int memory = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
        if (memory < 0)
            return -1;
        /* Only now, since `fd` may be a mere path. */
        int seals = fcntl(memory, F_GET_SEALS);
        if (seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(memory, status) == 0)
            return memory;
        close(memory);
    }
    errno = EINVAL;
    return -1;
}
