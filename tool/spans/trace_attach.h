/* A process that may hold libunspool now or later. Each copy that appears in it is invited. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "process/inbox.h"
#include "trace/handshake.h"

/* What all of a recorder's attempts share: the invitation, and who hears the answers. */
struct attempt {
    struct invitation invitation;
    const char *probes;
    inbox_handler *found_pool; /* one that the program could not send */
    void (*failed)(void *context, pid_t pid, const char *cause);
    void *context;

    bool has_met_library;
    uint64_t matched; /* a bit for each of the patterns in `probes` */
};

struct trace_attach;

/* NULL if the process has gone. */
struct trace_attach *trace_attach_new(pid_t pid, struct attempt *attempt);
void trace_attach_free(struct trace_attach *trace_attach);

pid_t trace_attach_pid(const struct trace_attach *trace_attach);

/* Has the next pursuit search the process's mappings again. */
void trace_attach_changed(struct trace_attach *trace_attach);

/* Takes a step if one is due. Returns when the next is, or NEVER once the process has gone. */
uint64_t trace_attach_try(struct trace_attach *trace_attach, uint64_t now);

/* Takes the answers that have come, and withdraws the other invitations. */
void trace_attach_finish(struct trace_attach *trace_attach);
