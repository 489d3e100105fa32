#include "sys/storage.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "sys/posix.h"

void usp_sys_touch_pages(void *address, size_t size)
{
    for (size_t offset = 0; offset < size; offset += USP_SMALLEST_PAGE)
        atomic_fetch_or((volatile _Atomic char *)address + offset, 0);
}

int usp_sys_create_exclusive(const char *path)
{
    int fd = usp_sys_open(path, O_WRONLY | O_CREAT | O_NOCTTY, S_IRUSR | S_IWUSR);
    struct stat status;
    if (fd < 0 || USP_QUIETLY(fstat(fd, &status)) != 0 || !S_ISREG(status.st_mode))
        return fd;
    /* Unlike flock(), this kind of lock is not shared with a forked child. */
    int error = USP_SYSCALL(fcntl, fd, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    error = error == -EAGAIN || error == -EACCES ? -EBUSY : usp_sys_resize(fd, 0);
    if (error)
        usp_sys_close(fd);
    return error ? error : fd;
}
