/* The files that one launch setting has made one process write, and their removal. */
#pragma once

#include "launch/setting.h"
#include "process/own_files.h"

struct leftovers {
    struct identity identity;
    const char *signature;
    bool is_recognised; /* the JIT log has its runtime's signature */

    /* Folders are held open, since the way to them goes when the process does. */
    int jit_log_folder; /* -1 once the JIT log has been dealt with */
    char *jit_log;
    GArray *working_folders;
    char *byproduct;
};

/* NULL unless the process has a JIT log that the setting may have caused. */
struct leftovers *leftovers_find(const struct process *process,
                                 const struct launch_setting *setting, const char *added);
void leftovers_free(struct leftovers *leftovers);

/* Takes note of the process's working directory, and has `watcher`, an inotify, watch it. */
void leftovers_follow(struct leftovers *leftovers, const struct process *process, int watcher);

/* Removes the byproducts and, unless it is still to be read, the JIT log. */
void leftovers_remove(struct leftovers *leftovers, bool keeps_jit_log);

/* Whether the descriptor is one of its own. */
bool leftovers_holds(const struct leftovers *leftovers, int fd);
