#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

typedef _Atomic uint32_t os_unfair_lock;

static inline bool os_unfair_lock_trylock(os_unfair_lock *lock)
{
    uint32_t nobody = 0;
    return atomic_compare_exchange_strong(lock, &nobody, gettid());
}

/* Like the real one, it ends a program that takes it twice or releases another thread's. */
static inline void os_unfair_lock_lock(os_unfair_lock *lock)
{
    if (*lock == (uint32_t)gettid())
        __builtin_abort();
    while (!os_unfair_lock_trylock(lock))
        sched_yield();
}

static inline void os_unfair_lock_unlock(os_unfair_lock *lock)
{
    if (atomic_exchange(lock, 0) != (uint32_t)gettid())
        __builtin_abort();
}
