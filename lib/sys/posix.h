/* For the files of this folder. What the two systems do alike is written once, with USP_SYSCALL. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "sys/sys.h"

#ifdef __APPLE__
/*
 * Darwin has no stable system-call numbers. Instead each cancellation point has a twin that is not
 * one, such as read$NOCANCEL, and this setting makes the system's headers name those.
 */
#if !__DARWIN_NON_CANCELABLE
#error "compile the library with -D__DARWIN_NON_CANCELABLE=1"
#endif
#define USP_UNCANCELLED(name, ...) name(__VA_ARGS__)
#else
/* Unlike libc's wrappers for open, read, write and close, syscall() is no cancellation point. */
#include <sys/syscall.h>
#define USP_UNCANCELLED(name, ...) syscall(SYS_##name, ##__VA_ARGS__)
#endif

/*
 * The value of a libc call that fails with -1, or else a negative errno. Restarts after a signal,
 * and leaves errno as it was.
 */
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

#define USP_SYSCALL(name, ...) USP_QUIETLY(USP_UNCANCELLED(name, ##__VA_ARGS__))

/* Moves a new descriptor above the standard streams. Passes an error through. */
int usp_sys_above_standard_streams(int fd);

/* The soft limit that getrlimit() gives. */
uint64_t usp_sys_limit(int resource);
