/* Reads a file that the user has named, which may turn out to be a disk or /dev/zero. */
#pragma once

#include <stddef.h>

/* Its bytes and a NUL, from g_malloc(). Or NULL, with errno at EFBIG if there are too many. */
char *small_file_read(const char *path, size_t most, size_t *size);
