/* The files that one launch setting has made one process write, and their removal. */
#pragma once

#include "process/own_files.h"
#include "runtimes/launch.h"

struct litter {
    struct identity identity;
    const char *signature;
    bool is_recognised; /* the journal has its runtime's signature */

    /* Folders are held open, since the way to them goes when the process does. */
    int journal_folder; /* -1 once the journal has been dealt with */
    char *journal;
    GArray *working_folders;
    char *byproduct;
};

/* NULL unless the process has a journal that the setting may have caused. */
struct litter *litter_find(const struct process *process, const struct launch_setting *setting,
                           const char *added);
void litter_free(struct litter *litter);

/* Takes note of the process's working directory, and has `watcher`, an inotify, watch it. */
void litter_follow(struct litter *litter, const struct process *process, int watcher);

/* Removes the byproducts and, unless it is still to be read, the journal. */
void litter_remove(struct litter *litter, bool keeps_journal);

/* Whether the descriptor is one of its own. */
bool litter_holds(const struct litter *litter, int fd);
