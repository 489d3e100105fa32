/*
 * What a runtime's names mean to its users: whose code a function is, and what work it does. They
 * are applied when a recording is loaded, so they serve old recordings too.
 */
#pragma once

#include "profile/frame.h"

enum origin {
    ORIGIN_OWN,
    ORIGIN_DEPENDENCY, /* or a packaged application */
    ORIGIN_STANDARD,
    ORIGIN_RUNTIME,
};

/* Of several in a stack, the last in this list counts. */
enum role {
    ROLE_NONE,
    ROLE_BLOCKS,   /* a system call that usually waits */
    ROLE_CALLS,    /* it passes a dynamic call on, so only its own time is dispatch */
    ROLE_DISPATCH, /* with all below it, unless that is the program again */
    ROLE_COMPILE,
    ROLE_GC,
};

/* What a function says of a wait below it: an enum wait_kind with any of these flags, or else... */
enum wait_term {
    TERM_KIND = 0x1f,
    TERM_SYSTEM = 0x20,      /* it is the kernel's or the C library's, and only names the call */
    TERM_UNLESS_LOCK = 0x40, /* a lock there is really one, such as the interpreter's */

    /* ...one of these alone. */
    TERM_IDLE = 0x80,       /* the thread is waiting to be given work, or for the program's end */
    TERM_EVENT_LOOP = 0x81, /* it waits on behalf of all the program's tasks */
};

/* Regular expressions, of which those given must match. An unknown file is empty. */
struct code_pattern {
    int meaning; /* an origin, a role or a wait's term */
    const char *module, *file, *name;
};

/* Names the functions of a stripped file that use a text. */
struct landmark {
    const char *module; /* a regular expression */
    const char *text, *name;
};

/* The lists end with an empty entry, and the first match counts. Every member is optional. */
struct terms {
    const struct code_pattern *origins;
    const struct code_pattern *roles; /* by module and name alone, which are known at once */
    const struct landmark *landmarks;
    const char *part; /* the name of inlined frames that are but a part of their caller */
    char *(*scope_of)(const char *file); /* what qualifies the names in it; NULL if not its own */
    const struct code_pattern *waits;
};

#define GC_LANDMARK "[garbage collector]"
