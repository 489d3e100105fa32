/* The mappings of a process, and the files behind them. */
#pragma once

#include "process/process.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t inode; /* 0 if there is no file */
    char *path;
    bool executable;
    dev_t device;
    bool is_shared; /* known only to process_mappings() */
};

/* An array of struct mapping that owns their paths; empty if the process is gone. */
GArray *process_mappings(const struct process *process);

/* Opens the very file that is mapped, if it is a regular file that can still be reached; or -1. */
int mapping_open(const struct process *process, int root, const struct mapping *mapping);

/* Has that try a descriptor of ours too, for a file that has no name. -1 takes it back. */
void mapping_offer_file(int fd);
