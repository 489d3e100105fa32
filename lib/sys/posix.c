#include "sys/posix.h"
#include "sys/sys.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

int usp_sys_above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = USP_SYSCALL(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    usp_sys_close(fd);
    return moved;
}

int usp_sys_open(const char *path, int flags, mode_t mode)
{
    return usp_sys_above_standard_streams(
        USP_SYSCALL(openat, AT_FDCWD, path, flags | O_CLOEXEC, mode));
}

void usp_sys_close(int fd)
{
    /* Never restarted: the descriptor is gone even after EINTR. */
    int errno_before = errno;
    USP_UNCANCELLED(close, fd);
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
