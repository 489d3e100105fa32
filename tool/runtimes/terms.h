/*
 * What a runtime's names mean to its users: whose code a function is, and what work it does. They
 * are applied when a recording is loaded, so they serve old recordings too.
 */
#pragma once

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

/* Regular expressions, of which those given must match. An unknown file is empty. */
struct code_pattern {
    int meaning; /* an origin or a role */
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
};

#define GC_LANDMARK "[garbage collector]"
