/*
 * Opens the files that a process names. It chooses those names and what they lead to, and we may be
 * root; so no path or link leads out of its root, and nothing is opened but a regular file.
 */
#pragma once

#include "process/process.h"

enum {
    OUR_ROOT = -1
};

/* An O_PATH descriptor of the process's root; or OUR_ROOT if it is ours, or the process is gone. */
int process_open_root(const struct process *process);

/* An O_PATH descriptor of what an absolute path means under that root, or -1. */
int root_resolve(int root, const char *path);

/* An O_PATH descriptor of the folder that the process knows by an absolute path, or -1. */
int process_open_folder(const struct process *process, const char *path);

/* Takes an O_PATH descriptor, or -1, and opens it for reading if it is a regular file. */
int open_if_regular(int handle);
