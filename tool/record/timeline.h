/*
 * What a recording has beside samples: the programs' spans, probes and memory, and when their
 * threads ran. A thread of its own gathers them, so that neither a paused thread nor a ring of
 * samples waits for that, and it does not wait for symbols. These calls are all for the sampling
 * thread.
 */
#pragma once

#include "capture/engine.h"
#include "profile/shared_writer.h"
#include "record/stats.h"

enum scheduling {
    SCHEDULING_OFF = FALSE,
    SCHEDULING_ON = TRUE,
    SCHEDULING_WITH_EVENTS, /* once a program has emitted one, or if blocked threads are sampled */
};

struct timeline_options {
    const char *probes; /* from probe_patterns_join() */
    enum scheduling scheduling;
    bool probe_stacks;
};

typedef struct timeline Timeline;

/* Nothing here fails. What cannot be recorded becomes a notice. */
Timeline *timeline_new(const struct timeline_options *options);
void timeline_free(Timeline *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

/* The environment for a command. */
char **timeline_environ(const Timeline *self);

/* Call it after the engine has been opened, which so has first claim on locked memory. */
void timeline_connect(Timeline *self, const struct capture_plan *plan,
                      struct shared_writer *shared_writer);

/*
 * Returns once a program that is already running has been invited. From then until it is stopped,
 * the sampling thread waits for no write, so a pipe's reader may stall for as long as it likes.
 */
void timeline_start(Timeline *self);

/* Writes what is left, and is done with the shared writer. It need not have been started. */
void timeline_stop(Timeline *self);

/* Tells of another target, before the engine has. */
void timeline_add(Timeline *self, pid_t pid);

/* Tells of a process that the engine has met. */
void timeline_follow(Timeline *self, pid_t pid);

struct memory_counters *timeline_memory(const Timeline *self);

/* Adds the losses and notices that are new. */
void timeline_report(Timeline *self, struct stats *stats);
