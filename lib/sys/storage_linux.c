#include "sys/storage.h"

#include "sys/posix.h"

enum {
    POPULATE_WRITE = 23, /* MADV_POPULATE_WRITE, since Linux 5.14 */
};

void usp_sys_prefault(void *address, size_t size)
{
    if (USP_SYSCALL(madvise, address, size, POPULATE_WRITE) == -EINVAL)
        usp_sys_touch_pages(address, size);
}
