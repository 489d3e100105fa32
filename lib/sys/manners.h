/* For code that calls libc on the program's behalf. Each holds until the end of its block. */
#pragma once

#include <errno.h>
#include <pthread.h>

/* Even a malloc() or dlopen() that succeeds may change errno. */
#define USP_KEEP_ERRNO __attribute__((cleanup(usp_restore_errno), unused)) int kept_errno_ = errno

/* A pending pthread_cancel() stays pending. */
#define USP_DEFER_CANCELLATION                                                     \
    __attribute__((cleanup(usp_restore_cancellation), unused)) int cancel_state_ = \
        usp_disable_cancellation()

static inline void usp_restore_errno(const int *kept)
{
    errno = *kept;
}

static inline int usp_disable_cancellation(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void usp_restore_cancellation(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}
