/* The library's calls into the operating system, implemented once per system.
 *
 * They run inside someone else's program, so none is a cancellation point, changes errno or fails
 * with EINTR, and all but usp_lock_take() are safe in a signal handler. A failure is a negative
 * errno. Every descriptor is close-on-exec and above 2, so that a program which has closed its
 * standard streams cannot print into one of ours.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a descriptor. The flags and the mode are those of open(). */
int usp_sys_open(const char *path, int flags, mode_t mode);

/* Linux alone: returns a descriptor of an empty file that lives in memory and has no path. */
int usp_sys_memory_file(const char *name);

void usp_sys_close(int fd);

/* Returns the number of bytes read, which is 0 at the end. */
ssize_t usp_sys_read(int fd, void *bytes, size_t size);

/* Writes all of the bytes, and returns 0. */
int usp_sys_write(int fd, const void *bytes, size_t size);

/* Sets a file's size. Past RLIMIT_FSIZE it fails with -EFBIG and raises no SIGXFSZ. */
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

/* As mmap(). *address is the hint (usually NULL) on the way in, and the mapping on success. */
int usp_sys_map(void **address, size_t size, int protection, int flags, int fd, uint64_t offset);
void usp_sys_unmap(void *address, size_t size);

pid_t usp_sys_pid(void);
uint64_t usp_sys_tid(void);

/* A lock that is free when zeroed, which is also how the child of a fork() releases it. */
struct usp_lock {
    _Atomic uint32_t word;
};

void usp_lock_take(struct usp_lock *lock);
bool usp_lock_try(struct usp_lock *lock);
void usp_lock_release(struct usp_lock *lock);
