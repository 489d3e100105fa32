#include "sys/posix.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sys/manners.h"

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
    USP_KEEP_ERRNO;
    USP_UNCANCELLED(close, fd);
}

uint64_t usp_sys_limit(int resource)
{
    struct rlimit limit;
    return USP_QUIETLY(getrlimit(resource, &limit)) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

int usp_sys_append(int fd, const void *bytes, size_t size)
{
    struct stat status;
    if (USP_QUIETLY(fstat(fd, &status)) == 0 && S_ISREG(status.st_mode) &&
        status.st_size + size > usp_sys_limit(RLIMIT_FSIZE))
        return -EFBIG;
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
    return size > usp_sys_limit(RLIMIT_FSIZE) ? -EFBIG : USP_SYSCALL(ftruncate, fd, size);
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

int usp_sys_map_zeros(void **address, size_t size)
{
    *address = NULL;
    return usp_sys_map(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
}

void usp_sys_unmap(void *address, size_t size)
{
    USP_QUIETLY(munmap(address, size));
}

pid_t usp_sys_pid(void)
{
    return getpid();
}
