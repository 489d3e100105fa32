/* The library's calls into the operating system, implemented once per system.
 *
 * They run inside someone else's program, so none is a cancellation point, changes errno or fails
 * with EINTR, and all are safe in a signal handler. A failure is a negative errno. Every descriptor
 * is close-on-exec and above 2, so that a program which has closed its standard streams cannot
 * print into one of ours.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    USP_SMALLEST_PAGE = 4096
};

/* Returns a descriptor. The flags and the mode are those of open(). */
int usp_sys_open(const char *path, int flags, mode_t mode);

void usp_sys_close(int fd);

/* Where a file would outgrow RLIMIT_FSIZE, these two fail with -EFBIG and raise no SIGXFSZ. */
int usp_sys_append(int fd, const void *bytes, size_t size);
int usp_sys_resize(int fd, uint64_t size);

/* Programs close descriptors that are not theirs. This tells whether one is still ours. */
struct usp_file_id {
    uint64_t device;
    uint64_t inode;
};

int usp_sys_identify(int fd, struct usp_file_id *id);

static inline bool usp_sys_is_file(int fd, struct usp_file_id id)
{
    struct usp_file_id now;
    return usp_sys_identify(fd, &now) == 0 && now.device == id.device && now.inode == id.inode;
}

static inline void usp_sys_close_if_file(int fd, struct usp_file_id id)
{
    if (fd >= 0 && usp_sys_is_file(fd, id))
        usp_sys_close(fd);
}

/* As mmap(). *address is the hint (usually NULL) on the way in, and the mapping on success. */
int usp_sys_map(void **address, size_t size, int protection, int flags, int fd, uint64_t offset);
int usp_sys_map_zeros(void **address, size_t size);
void usp_sys_unmap(void *address, size_t size);

pid_t usp_sys_pid(void);
uint64_t usp_sys_tid(void);
