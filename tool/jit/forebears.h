/* The perf maps and jitdumps of the processes from which one was forked, with no exec since. */
#pragma once

#include "code/process_context.h"
#include "process/own_files.h"

struct forebear_file {
    int fd;
    bool is_jitdump;
    struct process writer; /* its pid is 0 if it has gone, or cannot be read */

    /* The line that leads to our process left the writer's between these times. */
    uint64_t earliest_fork, latest_fork;
};

bool is_only_forked(const struct process *process);

/* An array of struct forebear_file, the nearest's first. The caller closes the descriptors. */
GArray *forebear_files(const struct process_context *context, const GArray *mappings);

/* Whether both still run the program that one exec began. */
bool are_kin(const struct process *one, const struct process *other);

/* Whether a process may have added that many bytes to a file that it was given open. */
bool may_have_written(const struct process *process, int fd, size_t size);
