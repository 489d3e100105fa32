/* Follows processes, their children and their mappings, on perf events that take no samples. */
#pragma once

#include "capture/perf/base.h"

/* A `state` is what `started` returned for that process. */
struct follower_client {
    void *context;
    /* `parent` is the state of the process that it is a copy of, or NULL. */
    void *(*started)(void *context, struct process process, void *parent);
    void (*ended)(void *context, void *state);
    /* Optional. */
    void (*executed)(void *context, void *state, struct process thread);
    void (*mapped)(void *context, void *state, struct process thread, const struct mapping *mapping,
                   uint64_t time);
    /* Its mappings have to be read from /proc. */
    void (*missed_mappings)(void *context, void *state, struct process thread);
    /* Optional. Called before each of the others, with the time of what it is about. */
    void (*catch_up)(void *context, uint64_t time);
    /* Optional. Called before `executed`, if the thread was not the main one until then. */
    void (*main_thread_replaced)(void *context, void *state);
    /* Optional. Called unless the thread was the last. */
    void (*thread_ended)(void *context, void *state, pid_t tid);
};

struct follower;

/* It is driven as an engine. If `is_urgent`, each record makes the engine's `fd` readable. */
struct follower *follower_new(const struct capture_plan *plan, struct follower_client client,
                              bool is_urgent, GError **error);

/* Ends the processes that are left. */
void follower_free(struct follower *self);

struct engine *follower_engine(struct follower *self);

/* NULL if that process is not followed. */
void *follower_state(const struct follower *self, pid_t pid);
