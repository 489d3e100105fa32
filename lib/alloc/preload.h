/*
 * How the library gets into a program, and into which. The recorder decides that for its command,
 * and the library for each program that the command starts.
 *
 * Two entries go at the end of the environment: PRELOAD_VARIABLE, and then an LD_PRELOAD that names
 * the library before whatever the user's own does. The loader heeds the last LD_PRELOAD, so the
 * user's stays in its place, and the library need only take both entries off again.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "sys/sys.h"
#include "trace/handshake.h"

/* Its value is the fields of struct preload, in hexadecimal, with a colon after each number. */
#define PRELOAD_VARIABLE "UNSPOOL_MALLOC"

struct preload {
    struct invitation invitation;
    uint64_t interval;
    struct usp_file_id loader; /* that of the C library which ours was built for */
    const char *library;
};

/* Why something is not sampled. */
enum omission {
    OMITS_NOTHING,
    OMITS_SILENTLY, /* it cannot run, is only asked for its libraries, or has its own recorder */
    OMITS_STATIC,
    OMITS_FOREIGN,
    OMITS_OTHER_LIBC,
    OMITS_PRIVILEGED,
    OMITS_SANITIZED,
    OMITS_UNREADABLE,
    OMITS_NO_LIBRARY,
    OMITS_OTHER_NETWORK,
    OMITS_SANDBOXED,
    OMITS_UNSURE,
    OMITS_SHELL,
    OMITS_OWN_MALLOC,
    OMITS_OWN_NEW,
    OMITS_RELEASES,
    OMISSION_COUNT
};

/* These allocate nothing and keep errno, so a child of vfork() may call them. */

/* The file that execvp() would run: `name` itself, or `found`. NULL if there is none. */
const char *usp_preload_search(const char *name, char found[PATH_MAX]);

/* Whether the library is harmless, and of use, to the program or script at `path`. */
enum omission usp_preload_judge(const struct preload *preload, const char *path,
                                char *const *environment);

/* The value of the last such entry, or NULL. `prefix` ends with the equals sign. */
const char *usp_preload_lookup(char *const *environment, const char *prefix);

/* Zeros if there is no such file. */
struct usp_file_id usp_preload_identify(const char *path);
