#include "sys/lock.h"

#include <os/lock.h>

_Static_assert(sizeof(os_unfair_lock) == sizeof(struct usp_lock), "it is one word, free when zero");

void usp_lock_take(struct usp_lock *lock)
{
    os_unfair_lock_lock((os_unfair_lock *)lock);
}

bool usp_lock_try(struct usp_lock *lock)
{
    return os_unfair_lock_trylock((os_unfair_lock *)lock);
}

void usp_lock_release(struct usp_lock *lock)
{
    os_unfair_lock_unlock((os_unfair_lock *)lock);
}
