/* The library that is preloaded (lib/alloc), and what is said where it cannot be. */
#pragma once

#include "alloc/preload.h"

#define MALLOC_LIBRARY "libunspool-malloc.so"

/*
 * A path that LD_PRELOAD can hold, or NULL with errno set. `fd` is set to -1, or to a descriptor
 * that must stay open for as long as the path is used.
 */
char *malloc_library_path(int *fd);

/* The dynamic loader whose programs can take the library. */
struct usp_file_id malloc_library_loader(void);

/* A line for the user. */
char *malloc_library_explain(enum omission omission, const char *program);
