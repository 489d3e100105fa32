#include "sys/linux.h"
#include "sys/sys.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* From <linux/futex.h>, which a musl toolchain need not have. */
enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
};

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED,
};

static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = USP_SYSCALL(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    usp_sys_close(fd);
    return moved;
}

int usp_sys_open(const char *path, int flags, mode_t mode)
{
    return above_standard_streams(USP_SYSCALL(openat, AT_FDCWD, path, flags | O_CLOEXEC, mode));
}

int usp_sys_memory_file(const char *name)
{
    return above_standard_streams(USP_SYSCALL(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
}

void usp_sys_close(int fd)
{
    /* Never restarted: the descriptor is gone even after EINTR. */
    int errno_before = errno;
    syscall(SYS_close, fd);
    errno = errno_before;
}

ssize_t usp_sys_read(int fd, void *bytes, size_t size)
{
    return USP_SYSCALL(read, fd, bytes, size);
}

int usp_sys_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = USP_SYSCALL(write, fd, (const char *)bytes + done, size - done);
        if (written <= 0)
            return written ? written : -EIO;
        done += written;
    }
    return 0;
}

int usp_sys_resize(int fd, uint64_t size)
{
    struct rlimit limit;
    if (USP_QUIETLY(getrlimit(RLIMIT_FSIZE, &limit)) == 0 && size > limit.rlim_cur)
        return -EFBIG;
    return USP_SYSCALL(ftruncate, fd, size);
}

int usp_sys_identify(int fd, struct usp_file_id *id)
{
    struct stat status;
    int error = USP_QUIETLY(fstat(fd, &status));
    if (!error)
        *id = (struct usp_file_id){status.st_dev, status.st_ino};
    return error;
}

/* Mappings go through libc, where they are no cancellation points, so that sanitizers see them. */
int usp_sys_map(void **address, size_t size, int protection, int flags, int fd, uint64_t offset)
{
    long result = USP_QUIETLY(mmap(*address, size, protection, flags, fd, offset));
    if (result < 0)
        return result;
    *address = (void *)result;
    return 0;
}

void usp_sys_unmap(void *address, size_t size)
{
    USP_QUIETLY(munmap(address, size));
}

pid_t usp_sys_pid(void)
{
    return getpid();
}

uint64_t usp_sys_tid(void)
{
    return syscall(SYS_gettid);
}

void usp_lock_take(struct usp_lock *lock)
{
    if (usp_lock_try(lock))
        return;
    while (atomic_exchange(&lock->word, LOCK_AWAITED) != LOCK_FREE)
        USP_SYSCALL(futex, &lock->word, FUTEX_WAIT_PRIVATE, LOCK_AWAITED, NULL);
}

bool usp_lock_try(struct usp_lock *lock)
{
    uint32_t expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->word, &expected, LOCK_HELD);
}

void usp_lock_release(struct usp_lock *lock)
{
    if (atomic_exchange(&lock->word, LOCK_FREE) == LOCK_AWAITED)
        USP_SYSCALL(futex, &lock->word, FUTEX_WAKE_PRIVATE, 1);
}
