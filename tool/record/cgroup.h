/* A cgroup's processes, with those of the cgroups within it, and when to list them again. */
#pragma once

#include "process/process.h"

/* The folder for a name as /proc/PID/cgroup and systemctl show it, or else the name itself. */
char *cgroup_folder(const char *name);

/* The folder of that process's cgroup, or NULL. */
char *cgroup_of(struct process process);

/* An array of pid_t, or NULL if the folder is no cgroup. */
GArray *cgroup_list(const char *folder);

struct cgroup_watch;

/* `poller` is made readable when the cgroup changes, by an event whose data is 0. */
struct cgroup_watch *cgroup_watch_new(const char *folder, int poller);
void cgroup_watch_free(struct cgroup_watch *self);

/* Whether a process may have come that is no key of `known`, or the cgroup have gone. */
bool cgroup_watch_has_news(struct cgroup_watch *self, GHashTable *known);

/* As cgroup_list(), and watches whatever cgroups it meets. */
GArray *cgroup_watch_list(struct cgroup_watch *self);
