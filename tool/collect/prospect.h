/* A process that may hold libunspool, followed until each copy in it has accepted an invitation. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "collect/inbox.h"
#include "trace/handshake.h"

struct prospect;

struct prospect_listener {
    inbox_handler *found_pool; /* one that the program could not send */
    void (*failed)(void *context, pid_t pid, const char *cause);
    void *context;
};

struct prospect *prospect_new(pid_t pid, struct invitation invitation);

/* Withdraws the invitations that have not been answered. */
void prospect_free(struct prospect *prospect);

/* Has the next pursuit search the process's mappings again. */
void prospect_changed(struct prospect *prospect);

/* Takes the next step, and returns whether there is still something to wait for. */
bool prospect_pursue(struct prospect *prospect, const struct prospect_listener *listener);
