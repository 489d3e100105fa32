/* The running processes that were asked for: by id, or by being in a cgroup now or later. */
#pragma once

#include "process/process.h"

struct roster {
    GArray *newcomers;   /* of struct process: those not yet taken by whoever records them */
    GHashTable *members; /* a pid to its pidfd plus one */
    int exits;           /* readable when a member has exited */
    char *cgroup;        /* its folder, or NULL */
};

void roster_init(struct roster *roster);
void roster_clear(struct roster *roster);

/* Adds a process that is known to be observable. */
void roster_watch(struct roster *roster, struct process process);

/* These fail if there is nothing that can be observed. */
bool roster_add_process(struct roster *roster, pid_t id, GError **error);
bool roster_add_cgroup(struct roster *roster, const char *name, GError **error);

/* Notices who has come and gone. False once nobody is left, and nobody can come. */
bool roster_update(struct roster *roster);
