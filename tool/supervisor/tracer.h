/*
 * Stops threads with ptrace, for a moment each, in the supervisor.
 *
 * A thread is attached only from the request until its release. One that stayed attached would stop
 * at each of its signals, which runtimes use for safepoints; be woken by those that it ignores; and
 * be closed to debuggers. Attaching again costs one system call.
 */
#pragma once

#include "supervisor/repair.h"
#include "supervisor/shared.h"

struct tracee {
    enum {
        TRACEE_DETACHED,
        TRACEE_INTERRUPTED,
        TRACEE_STOPPED,
        TRACEE_LEAVING, /* released, but its repair is not over */
    } state;
    struct process thread;
    int status;        /* of its latest stop */
    uint64_t deadline; /* for asking again, or for letting it go */
    struct repair repair;
};

struct tracer {
    struct stop *stops;
    struct tracee tracees[MAX_STOPS]; /* one for each of those */
    unsigned attached;
    bool has_news;
    uint64_t expects_until, expects_from;
};

void tracer_init(struct tracer *self, struct stop *stops);

/* Acts on the recorder's requests. Returns when to call it again, if nothing happens. */
uint64_t tracer_run(struct tracer *self);

/* Takes what waitpid() has said. False if that is a parent's business too. */
bool tracer_take(struct tracer *self, pid_t tid, int status);

/* Whether a stop is so near that it is better not to sleep. */
bool tracer_expects_stop(struct tracer *self);

/* Whether some thread would be harmed if we went now. */
bool tracer_is_repairing(const struct tracer *self);

/* For when the recorder has gone. */
void tracer_release_all(struct tracer *self);
