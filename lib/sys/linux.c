#include "sys/linux.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "sys/posix.h"

/* From <linux/futex.h>, which a musl toolchain need not have. */
enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
};

int usp_sys_memory_file(const char *name)
{
    return usp_sys_above_standard_streams(
        USP_SYSCALL(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
}

uint64_t usp_sys_tid(void)
{
    return syscall(SYS_gettid);
}

void usp_sys_read_text(const char *path, char *text, size_t size)
{
    long length = 0;
    int fd = usp_sys_open(path, O_RDONLY, 0);
    if (fd >= 0) {
        length = USP_SYSCALL(read, fd, text, size - 1);
        usp_sys_close(fd);
    }
    text[length > 0 ? length : 0] = '\0';
}

void usp_sys_futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *timeout)
{
    USP_SYSCALL(futex, word, FUTEX_WAIT_PRIVATE, value, timeout);
}

void usp_sys_futex_wake_one(_Atomic uint32_t *word)
{
    USP_SYSCALL(futex, word, FUTEX_WAKE_PRIVATE, 1);
}
