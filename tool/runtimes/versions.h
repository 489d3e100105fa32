/* Which versions of each runtime are read. A recording and `doctor` both ask here, and only here.
 */
#pragma once

#include "code/source.h"

#define VERSION(major, minor) ((major)*1000 + (minor))

enum {
    NO_VERSION = -1
};

enum runtime_id {
    RUNTIME_JULIA,
    RUNTIME_HOTSPOT,
    RUNTIME_CPYTHON,
    RUNTIME_NODE,
    RUNTIME_DOTNET,
    RUNTIME_LLVM,
    RUNTIME_COUNT
};

struct runtime {
    const char *name;
    const char *program, *version_option;
    const char *banner; /* a pattern for what those print, which ends where the version begins */
    bool counts_minor;  /* its releases differ in their second number */
    struct {
        int oldest, newest;
    } known[3];          /* none if nothing that is read depends on the version */
    const char *refusal; /* what follows the name and number of any other version */
    const char *reach;   /* in a version that is known */
    const char *example; /* a command that gets such a version */
};

extern const struct runtime runtimes[RUNTIME_COUNT];

/* The "MAJOR" or "MAJOR.MINOR" after the last match of a pattern, or NO_VERSION. */
int version_after(const char *pattern, const char *text);

char *runtime_spell_version(const struct runtime *runtime, int version);

/* What to tell the user of a version, or NULL if it is read. */
char *runtime_refusal(const struct runtime *runtime, int version);

/* False, after a notice, unless the version is read. */
bool runtime_admits(enum runtime_id id, int version, struct source *source);
