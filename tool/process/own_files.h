/*
 * The files that a process writes for profilers, under names that hold its id.
 *
 * The recorder may be root, while the process, and anyone who shares its /tmp, choose what those
 * names lead to. So a path is resolved inside the process's root, its last name may not be a
 * link, and a file counts only if the process could have written it.
 */
#pragma once

#include <sys/stat.h>

#include "process/process.h"

struct identity {
    pid_t inner_pid;    /* its id in its own namespace */
    uid_t user, writer; /* its real user, and the one that its files belong to */
    uint64_t started_at;
};

/* False if the process is gone. */
bool process_identify(const struct process *process, struct identity *identity);

/*
 * These open a regular file for reading, or give -1 and set errno: to EPERM if the file is there
 * but is not to be trusted. The second finds a file that the process holds open, by its last name,
 * wherever it is and even if it has been deleted.
 */
int process_open_own(const struct process *process, const struct identity *identity,
                     const char *path);
int process_open_held(const struct process *process, const struct identity *identity,
                      const char *name);

bool identity_owns(const struct identity *identity, const struct stat *file);

/* Whether the file was last written before the process began, by another with the same id. */
bool identity_postdates(const struct identity *identity, const struct stat *file);
