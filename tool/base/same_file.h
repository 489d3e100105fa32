/* Whether a path, through any links, or a descriptor leads to a file that is already known. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static inline bool path_is_file(const char *path, const struct stat *file)
{
    struct stat found;
    return stat(path, &found) == 0 && is_same_file(&found, file);
}

static inline bool fd_is_file(int fd, const struct stat *file)
{
    struct stat found;
    return fstat(fd, &found) == 0 && is_same_file(&found, file);
}
