#include "sys/handover_linux.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>

#include "sys/linux.h"
#include "sys/posix.h"

socklen_t usp_sys_recorder_address(uint64_t recorder, struct sockaddr_un *address)
{
    static const char prefix[] = "\0unspool-";
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *end = mempcpy(address->sun_path, prefix, sizeof prefix - 1);
    for (int shift = 60; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[recorder >> shift & 0xf];
    return end - (char *)address;
}

/* Anyone can take over the address of a recorder that has gone. */
static int check_listener(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    int error = USP_SYSCALL(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return error || peer.uid == 0 || peer.uid == geteuid() ? error : -EPERM;
}

int usp_sys_connect_recorder(uint64_t recorder)
{
    int fd = usp_sys_above_standard_streams(
        USP_SYSCALL(socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;
    struct sockaddr_un address;
    socklen_t size = usp_sys_recorder_address(recorder, &address);
    int error = USP_SYSCALL(connect, fd, &address, size);
    if (!error)
        error = check_listener(fd);
    if (error)
        usp_sys_close(fd);
    return error ? error : fd;
}

int usp_sys_send_file(int socket, int fd)
{
    union {
        char bytes[CMSG_SPACE(sizeof fd)];
        struct cmsghdr header;
    } control = {{0}};
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    long sent = USP_SYSCALL(sendmsg, socket, &message, MSG_NOSIGNAL);
    return sent < 0 ? sent : 0;
}

/*
 * The kernel copies the set before it rejects the operation. Sandboxes allow this call, as libc
 * needs it.
 */
bool usp_sys_is_readable(const void *address)
{
    const int no_operation = -1;
    return USP_SYSCALL(rt_sigprocmask, no_operation, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

int usp_sys_shareable_memory(const char *name, uint64_t size)
{
    int fd = usp_sys_memory_file(name);
    if (fd < 0)
        return fd;
    int error = usp_sys_resize(fd, size);
    if (!error)
        error = USP_SYSCALL(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    if (!error)
        error = USP_SYSCALL(flock, fd, LOCK_SH | LOCK_NB);
    if (error)
        usp_sys_close(fd);
    return error ? error : fd;
}
