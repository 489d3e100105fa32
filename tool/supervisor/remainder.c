/*
 * A short count is natural for a regular file, a descriptor that does not block, and any read that
 * returns what there is. The kernel checks for signals in none of those, so they are left alone.
 * Where either could be the cause, as at the end of a stream, the remainder simply gives nothing.
 */
#include "supervisor/remainder.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MAX_TRANSFER = 0x7ffff000 /* the kernel's own, for one call */
};

struct cut {
    struct process thread;
    uint64_t done, data;
    uint64_t *arguments; /* of the remainder */
    struct remainder *remainder;
};

static char *link_to(const struct cut *cut, uint64_t fd)
{
    return g_strdup_printf("/proc/%d/fd/%d", cut->thread.tid, (int)fd);
}

static struct stat status_of(const struct cut *cut, uint64_t fd)
{
    g_autofree char *link = link_to(cut, fd);
    struct stat file = {0};
    stat(link, &file);
    return file;
}

static bool blocks(const struct cut *cut, uint64_t fd)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", (int)fd);
    g_autofree char *text = process_file(&cut->thread, name, NULL);
    const char *flags = text ? strstr(text, "flags:") : NULL;
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool has_protocol(const struct cut *cut, uint64_t fd, const char *const *names)
{
    g_autofree char *link = link_to(cut, fd);
    char name[32] = "";
    return getxattr(link, "system.sockprotoname", name, sizeof name - 1) > 0 &&
           g_strv_contains(names, name);
}

/* Before Linux 5.15, every kind of local socket is "UNIX". */
static bool is_stream(const struct cut *cut, uint64_t fd)
{
    if (!has_protocol(cut, fd, (const char *[]){"UNIX", NULL}))
        return has_protocol(
            cut, fd, (const char *[]){"TCP", "TCPv6", "MPTCP", "MPTCPv6", "UNIX-STREAM", NULL});
    g_autofree char *sockets = process_file(&cut->thread, "net/unix", NULL);
    g_autofree char *row =
        g_strdup_printf(" 0001 03 +%ju\\b", (uintmax_t)status_of(cut, fd).st_ino);
    return sockets && g_regex_match_simple(row, sockets, G_REGEX_RAW, 0);
}

static bool is_cut_by_writing(const struct cut *cut, uint64_t fd)
{
    mode_t mode = status_of(cut, fd).st_mode;
    return (S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode)) && blocks(cut, fd);
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
static bool is_endless(const struct cut *cut, uint64_t fd)
{
    struct stat file = status_of(cut, fd);
    unsigned device = minor(file.st_rdev);
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR &&
           (device == 5 || (device >= 7 && device <= 9));
}

static bool can_go_on_sending(const struct cut *cut, uint64_t *flags)
{
    *flags = (*flags & ~(uint64_t)(MSG_FASTOPEN | MSG_ZEROCOPY)) | MSG_NOSIGNAL;
    return !(*flags & MSG_DONTWAIT) && blocks(cut, cut->arguments[0]);
}

static bool can_go_on_receiving(const struct cut *cut, uint64_t flags)
{
    return (flags & (MSG_WAITALL | MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) ==
               MSG_WAITALL &&
           is_stream(cut, cut->arguments[0]) && blocks(cut, cut->arguments[0]);
}

static bool reduce(const struct cut *cut, uint64_t *count)
{
    uint64_t wanted = MIN(*count, MAX_TRANSFER);
    *count = wanted - cut->done;
    return cut->done < wanted;
}

static bool advance(const struct cut *cut, uint64_t *pointer, uint64_t *count, size_t stride)
{
    *pointer += cut->done * stride;
    return reduce(cut, count);
}

/* Gives the pieces after the one that was cut, whose rest it keeps. */
static bool split_vector(const struct cut *cut, uint64_t *vector, uint64_t *count)
{
    g_autofree struct iovec *pieces =
        *count <= IOV_MAX ? process_copy(&cut->thread, *vector, *count * sizeof *pieces) : NULL;
    uint64_t skipped = cut->done, index = 0;
    for (; pieces && index < *count && skipped >= pieces[index].iov_len; index++)
        skipped -= pieces[index].iov_len;
    if (!pieces || index == *count || cut->done >= MAX_TRANSFER)
        return false;
    struct iovec rest = {(char *)pieces[index].iov_base + skipped, pieces[index].iov_len - skipped};
    cut->remainder->data.piece = rest;
    *vector += (index + 1) * sizeof *pieces;
    *count -= index + 1;
    cut->remainder->first_size = *count ? (int64_t)rest.iov_len : -1;
    return true;
}

static bool advance_vector(const struct cut *cut)
{
    uint64_t *then = memcpy(cut->remainder->then, cut->arguments + 1, sizeof cut->remainder->then);
    cut->arguments[1] = cut->data + offsetof(struct remainder_data, piece);
    cut->arguments[2] = 1;
    return split_vector(cut, &then[0], &then[1]);
}

/* Ancillary data goes with the first byte. One who receives it may be stopped by more, by right. */
static bool advance_message(const struct cut *cut, bool receives)
{
    struct msghdr whole, *messages = cut->remainder->data.messages;
    if (!PROCESS_READ(&cut->thread, cut->arguments[1], &whole) || (receives && whole.msg_control))
        return false;
    uint64_t vector = (uint64_t)whole.msg_iov, count = whole.msg_iovlen;
    if (!split_vector(cut, &vector, &count))
        return false;
    messages[0] = (struct msghdr){
        .msg_iov = (void *)(cut->data + offsetof(struct remainder_data, piece)), .msg_iovlen = 1};
    messages[1] = (struct msghdr){.msg_iov = (void *)vector, .msg_iovlen = count};
    cut->arguments[1] = cut->data + offsetof(struct remainder_data, messages);
    cut->remainder->then[0] = cut->arguments[1] + sizeof whole;
    return true;
}

static bool advance_messages(const struct cut *cut)
{
    uint64_t *at = cut->arguments;
    at[2] = MIN((uint32_t)at[2], IOV_MAX);
    return advance(cut, &at[1], &at[2], sizeof(struct mmsghdr)) && !(at[3] & MSG_DONTWAIT) &&
           !is_stream(cut, at[0]) && blocks(cut, at[0]);
}

/* Into a pipe, these stop when it is full. */
static bool can_go_on_copying(const struct cut *cut, uint64_t fd)
{
    return S_ISREG(status_of(cut, fd).st_mode) || (is_stream(cut, fd) && blocks(cut, fd));
}

static bool find(const struct cut *cut, long number)
{
    uint64_t *at = cut->arguments;
    switch (number) {
    case SYS_write:
    case SYS_pwrite64:
        return advance(cut, &at[1], &at[2], 1) && is_cut_by_writing(cut, at[0]);
    case SYS_read:
    case SYS_pread64:
        return advance(cut, &at[1], &at[2], 1) && is_endless(cut, at[0]);
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
        return !(number == SYS_pwritev2 && (at[5] & RWF_NOWAIT)) && advance_vector(cut) &&
               is_cut_by_writing(cut, at[0]);
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        return advance_vector(cut) && is_endless(cut, at[0]);
    case SYS_getrandom:
        return advance(cut, &at[0], &at[1], 1);
    case SYS_sendto:
        at[4] = at[5] = 0;
        return advance(cut, &at[1], &at[2], 1) && can_go_on_sending(cut, &at[3]);
    case SYS_recvfrom:
        at[4] = at[5] = 0;
        return advance(cut, &at[1], &at[2], 1) && can_go_on_receiving(cut, at[3]);
    case SYS_sendmsg:
    case SYS_recvmsg:
        if (number == SYS_sendmsg ? !can_go_on_sending(cut, &at[2])
                                  : !can_go_on_receiving(cut, at[2]))
            return false;
        cut->remainder->then[1] = at[2];
        return advance_message(cut, number == SYS_recvmsg);
    case SYS_sendmmsg:
        return advance_messages(cut);
    case SYS_recvmmsg:
        return !(at[3] & MSG_WAITFORONE) && !at[4] && advance_messages(cut);
    case SYS_sendfile:
        return reduce(cut, &at[3]) && can_go_on_copying(cut, at[0]);
    case SYS_copy_file_range:
        return reduce(cut, &at[4]);
    case SYS_splice: /* it takes what a pipe has, and waits for no more */
        at[5] |= SPLICE_F_NONBLOCK;
        return reduce(cut, &at[4]) && S_ISFIFO(status_of(cut, at[0]).st_mode) &&
               can_go_on_copying(cut, at[2]);
    case SYS_io_getevents:
        return !at[4] && reduce(cut, &at[1]) &&
               advance(cut, &at[3], &at[2], sizeof(struct io_event));
    case SYS_io_uring_enter: /* it has submitted all, and may not have waited */
        if (cut->done != (uint32_t)at[1] || (uint32_t)at[2] == 0)
            return false;
        at[1] = 0;
        return (at[3] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG)) == IORING_ENTER_GETEVENTS;
    default:
        return false;
    }
}

bool remainder_find(struct process thread, const struct system_call *call, uint64_t done,
                    uint64_t data, struct remainder *remainder)
{
    *remainder = (struct remainder){*call, -1};
    return find(&(struct cut){thread, done, data, remainder->call.arguments, remainder},
                call->number);
}

bool remainder_of_exec(struct process thread, uint64_t sp, struct system_call *again)
{
    uint64_t count, words = sp + sizeof count;
    if (geteuid() == 0 || !process_auxiliary(&thread, AT_SECURE) ||
        !PROCESS_READ(&thread, sp, &count))
        return false;
    uint64_t environment = words + (count + 1) * sizeof count;
    *again = (struct system_call){SYS_execve,
                                  {process_auxiliary(&thread, AT_EXECFN), words, environment}};
    return true;
}
