/* A process that may hold libunspool now or later. Each copy that appears in it is invited. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "collect/inbox.h"
#include "trace/handshake.h"

/* What all of a recorder's prospects share: how they are invited, and who hears the answers. */
struct courtship {
    struct invitation invitation;
    const char *probes;
    inbox_handler *found_pool; /* one that the program could not send */
    void (*failed)(void *context, pid_t pid, const char *cause);
    void *context;

    bool has_met_library;
    uint64_t matched; /* a bit for each of the patterns in `probes` */
};

struct prospect;

/* NULL if the process has gone. */
struct prospect *prospect_new(pid_t pid, struct courtship *courtship);
void prospect_free(struct prospect *prospect);

pid_t prospect_pid(const struct prospect *prospect);

/* Has the next pursuit search the process's mappings again. */
void prospect_changed(struct prospect *prospect);

/* Takes a step if one is due. Returns when the next is, or NEVER once the process has gone. */
uint64_t prospect_pursue(struct prospect *prospect, uint64_t now);

/* Takes the answers that have come, and withdraws the other invitations. */
void prospect_conclude(struct prospect *prospect);
