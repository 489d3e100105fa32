#include "sys/lock.h"

#include "sys/linux.h"

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED,
};

void usp_lock_take(struct usp_lock *lock)
{
    if (usp_lock_try(lock))
        return;
    while (atomic_exchange(&lock->word, LOCK_AWAITED) != LOCK_FREE)
        usp_sys_futex_wait(&lock->word, LOCK_AWAITED, NULL);
}

bool usp_lock_try(struct usp_lock *lock)
{
    uint32_t expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->word, &expected, LOCK_HELD);
}

void usp_lock_release(struct usp_lock *lock)
{
    if (atomic_exchange(&lock->word, LOCK_FREE) == LOCK_AWAITED)
        usp_sys_futex_wake_one(&lock->word);
}
