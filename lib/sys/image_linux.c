#include "sys/image_linux.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <time.h>

#include "sys/clock.h"
#include "sys/linux.h"
#include "sys/posix.h"

/* musl makes this another name for pwrite, which no system call has. */
#undef pwrite64

int usp_sys_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    if (offset + size > usp_sys_limit(RLIMIT_FSIZE))
        return -EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t written =
            USP_SYSCALL(pwrite64, fd, (const char *)bytes + done, size - done, offset + done);
        if (written <= 0)
            return written ? written : -EIO;
        done += written;
    }
    return 0;
}

bool usp_sys_path_is_file(const char *path, struct usp_file_id id)
{
    struct stat status;
    return USP_QUIETLY(stat(path, &status)) == 0 && status.st_dev == id.device &&
           status.st_ino == id.inode;
}

void usp_sys_remove(const char *path)
{
    USP_SYSCALL(unlinkat, AT_FDCWD, path, 0);
}

bool usp_sys_try_lock_file(int fd, int operation)
{
    return USP_SYSCALL(flock, fd, operation | LOCK_NB) == 0;
}

bool usp_sys_allows_code(const char *folder)
{
    struct statfs status;
    return USP_QUIETLY(statfs(folder, &status)) == 0 && !(status.f_flags & ST_NOEXEC);
}

uint64_t usp_sys_descriptor_limit(void)
{
    return usp_sys_limit(RLIMIT_NOFILE);
}

bool usp_sys_is_debugged(void)
{
    static const char label[] = "\nTracerPid:\t";
    char status[512];
    usp_sys_read_text("/proc/self/status", status, sizeof status);
    const char *line = strstr(status, label);
    return line && line[sizeof label - 1] != '0';
}

unsigned usp_sys_kernel_version(void)
{
    struct utsname system;
    unsigned parts[2] = {0};
    if (USP_QUIETLY(uname(&system)) != 0)
        return 0;
    /* By hand, since strtoul() and sscanf() are not for signal handlers. */
    const char *c = system.release;
    for (int i = 0; i < 2; i++, c += *c == '.')
        for (; *c >= '0' && *c <= '9'; c++)
            parts[i] = parts[i] * 10 + *c - '0';
    return USP_KERNEL(parts[0], parts[1]);
}

void usp_sys_unique(void *bytes)
{
    static _Atomic uint32_t calls;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t unique[2] = {now.tv_sec * USP_SECOND + now.tv_nsec,
                          (uint64_t)usp_sys_pid() << 32 | ++calls};
    memcpy(bytes, unique, sizeof unique);
}
