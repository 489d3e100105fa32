/*
 * The requests that wait for a server, and the count of what became of them. A period is one
 * request or several. When too many wait, the oldest go: the present matters more than the past.
 */
#pragma once

#include "views/pprof.h"

struct request {
    struct period *period;
    struct pprof_part part;
    unsigned refusals;
    unsigned lone_refusals;   /* those before which the server had accepted some other request */
    uint64_t accepted_before; /* the backlog's count at its last refusal */
};

struct period {
    char *url;
    uint64_t number;
    unsigned waiting; /* requests */
    bool has_lost;
};

struct backlog {
    GQueue requests;
    struct request *sending; /* is not among them */
    unsigned periods;
    size_t bytes, plain_bytes;

    uint64_t added, sent, lost; /* periods */
    uint64_t accepted;          /* requests */
    uint64_t lost_samples;
};

/* Takes the address and the parts' bodies. */
void backlog_add(struct backlog *self, char *url, const GArray *parts);

/* Takes the next request from the queue, as `sending`. One of the following three ends that. */
const struct request *backlog_begin(struct backlog *self);

void backlog_settle(struct backlog *self, bool was_accepted);

/* The server was not reached, so it is next again. */
void backlog_put_back(struct backlog *self);

/*
 * The server has said "not now". That may be its word for "never", so after a few tries the request
 * lets the others go first, and if they fare better it is given up. Returns whether it is kept.
 */
bool backlog_postpone(struct backlog *self);

/* Counts all that is left as lost. */
void backlog_clear(struct backlog *self);
