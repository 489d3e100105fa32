/*
 * The supervisor is a small process that does what must be finished even if the recorder is killed,
 * crashes or gets no CPU: stopping a thread, and hiding that from it. It is also the parent of a
 * launched command, because Yama lets a process trace only its descendants.
 *
 *   recorder  ->  supervisor  ->  command
 *
 * It ends with the recorder, once it has let every thread go.
 */
#pragma once

#include <sys/signalfd.h>

#include "launch/command.h"
#include "supervisor/stop.h"

struct supervisor {
    pid_t pid;
    int socket; /* readable when there is news; -1 once it has gone */
    struct shared *shared;
    struct command *command;
    unsigned stops_mirrored;
};

/* With `words`, it also forks that command, which then waits as after command_prepare(). */
bool supervisor_start(struct supervisor *self, struct command *command, char **words,
                      char **environment, GError **error);

/* May be called on one that is zeroed. */
void supervisor_end(struct supervisor *self);

/* Takes the news, and notices whether the command has exited. */
void supervisor_poll(struct supervisor *self);

/* If the command has stopped, stops us in the same way until either is continued. */
void supervisor_mirror_stop(struct supervisor *self);
bool supervisor_has_stop_to_mirror(const struct supervisor *self);

/* Sends the command a signal that we have had, unless that went to our whole process group. */
void supervisor_relay(struct supervisor *self, const struct signalfd_siginfo *signal);

/* The CPU time of the command, and of its orphans, that have exited. */
uint64_t supervisor_reaped_time(const struct supervisor *self);

/* The most bytes that any of those, or of the children that they waited for, had resident. */
uint64_t supervisor_reaped_peak(const struct supervisor *self);

/* Whether ptrace can be called at all, which a seccomp filter may forbid. */
bool supervisor_can_stop_threads(void);

/* NULL if too many are under way. The thread is held for `patience` at most. */
struct stop *supervisor_ask(struct supervisor *self, struct process thread, uint64_t patience);

/* Ends a request in any state. True if the thread was stopped, and has been until now. */
bool supervisor_release(struct supervisor *self, struct stop *stop);

/* Has it act on the requests so far. */
void supervisor_wake(struct supervisor *self);

static inline enum stop_state supervisor_state(const struct supervisor *self,
                                               const struct stop *stop)
{
    return self->socket < 0 ? STOP_REFUSED : stop->state;
}
