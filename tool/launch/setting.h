/*
 * Some runtimes name their code only if they are told to when they start. They are told through
 * the environment, which reaches them under any wrapper and means nothing to other programs.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The files that a setting makes one process write. Any part may be NULL. */
struct caused_files {
    char *jit_log;   /* the path of its jitdump or perf map */
    char *byproduct; /* a pattern for the names of files in its working directory */
};

struct launch_setting {
    const char *runtime;

    /*
     * Adds to the environment of a command, keeping whatever is set there. Returns what it added,
     * as a shell would spell it, or NULL.
     */
    char *(*apply)(GStrv *environment, char **command);

    /*
     * Names the files that a process would write because of us, if it were this runtime. Those that
     * its own environment or arguments ask for are the user's.
     */
    struct caused_files (*files)(const char *added, char **environment, char **arguments,
                                 pid_t inner_pid);

    const char *prefixes[2]; /* of the names of those files */

    /* Other runtimes' JIT logs have the same names, but lack this near their start. */
    const char *signature;
};
