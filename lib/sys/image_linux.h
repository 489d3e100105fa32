/* What publishing an SDT image asks of Linux, under the rules of sys.h. */
#pragma once

#include "sys/linux.h"

/* Writes all of the bytes. Past RLIMIT_FSIZE it fails with -EFBIG and raises no SIGXFSZ. */
int usp_sys_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

bool usp_sys_path_is_file(const char *path, struct usp_file_id id);
void usp_sys_remove(const char *path);

/* As flock() with LOCK_NB. */
bool usp_sys_try_lock_file(int fd, int operation);

/* False if the folder is missing, or mounted noexec. */
bool usp_sys_allows_code(const char *folder);

uint64_t usp_sys_descriptor_limit(void);

/* Whether anyone has attached with ptrace(). */
bool usp_sys_is_debugged(void);

#define USP_KERNEL(major, minor) ((major) << 16 | (minor))
unsigned usp_sys_kernel_version(void);

/* Sixteen bytes that no other call gives. They are no secret. */
void usp_sys_unique(void *bytes);
