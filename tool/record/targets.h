/* The running processes that were asked for: by id, or by being in a cgroup now or later. */
#pragma once

#include "base/rate_limit.h"
#include "process/process.h"

struct targets {
    GArray *newcomers;   /* of struct process: those not yet taken by whoever records them */
    GHashTable *members; /* a pid to its pidfd plus one */
    int exits;           /* readable when a member has exited, or the cgroup has changed */
    char *cgroup;        /* its folder, or NULL */
    struct cgroup_watch *watch;
    bool needs_look;
    struct rate_limit looks;
    uint64_t gone_at;
};

void targets_init(struct targets *targets);
void targets_clear(struct targets *targets);

/* Adds a process that is known to be observable. */
void targets_watch(struct targets *targets, struct process process);

/* These fail if there is nothing that can be observed. */
bool targets_add_process(struct targets *targets, pid_t id, GError **error);
bool targets_add_cgroup(struct targets *targets, const char *name, GError **error);

size_t targets_count_threads(const struct targets *targets);

/* The folder of a cgroup that has them all, and no stranger but what started them; or NULL. */
char *targets_own_cgroup(const struct targets *targets, struct process first);

/* Notices who has come and gone. False once nobody is left, and nobody can come. */
bool targets_update(struct targets *targets);
