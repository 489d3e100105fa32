/* A stand-in for /dev/dtracehelper and the kernel behind it, inside the program under test.
 *
 * Where the kernel would lose probes, duplicate them, use freed memory or kill the process, this
 * ends the program with a message. Patterns are globs over "provider:module:function:name".
 */
#pragma once

#include <stdint.h>

struct kernel {
    /* Set by a test. */
    int open_error, add_error;
    unsigned foreign_images; /* registered by other libraries */
    /* Read by a test. */
    unsigned opens, adds, images;
    _Atomic unsigned hits;
};

struct hit {
    const char *probe;
    uint64_t arguments[32];
};

extern struct kernel kernel;
extern _Thread_local struct hit last_hit;

/* As `dtrace -Z -n PATTERN`: enables the probes that match, now and as they appear. */
void dtrace_start(const char *pattern);
void dtrace_stop(void);

/* As `dtrace -l`: the number of probes that match. */
unsigned dtrace_count(const char *pattern);

/* As `dtrace -lv`: the types of the first match, each followed by a semicolon. */
const char *dtrace_types(const char *pattern);
