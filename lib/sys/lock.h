/*
 * A lock that is free when zeroed, which is also how the child of a fork() releases it. The rules
 * of sys.h hold here too, except that a signal handler may only try it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct usp_lock {
    _Atomic uint32_t word;
};

void usp_lock_take(struct usp_lock *lock);
bool usp_lock_try(struct usp_lock *lock);
void usp_lock_release(struct usp_lock *lock);
