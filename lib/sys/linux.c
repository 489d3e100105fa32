#include "sys/linux.h"
#include "sys/sys.h"

#include <sys/mman.h>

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

int usp_sys_memory_file(const char *name)
{
    return usp_sys_above_standard_streams(
        USP_SYSCALL(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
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
