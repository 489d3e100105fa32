/* For the Linux files of this folder. */
#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The value of a libc call that fails with -1, or else a negative errno. Restarts after a signal,
 * and leaves errno as it was. */
#define USP_QUIETLY(call)                           \
    ({                                              \
        int errno_before_ = errno;                  \
        long result_;                               \
        do                                          \
            result_ = (long)(call);                 \
        while (result_ == -1 && errno == EINTR);    \
        result_ = result_ == -1 ? -errno : result_; \
        errno = errno_before_;                      \
        result_;                                    \
    })

/* Unlike libc's wrappers for open, read, write and close, syscall() is no cancellation point. */
#define USP_SYSCALL(name, ...) USP_QUIETLY(syscall(SYS_##name, ##__VA_ARGS__))
