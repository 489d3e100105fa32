/*
 * Samples the allocations of runtimes, by hardware breakpoints on their slow paths. It changes no
 * code, needs only perf events, and works beside any engine.
 *
 *   breakpoints  -->  rings  -->  a thread of ours, which weighs the hits  -->  sampling thread
 */
#pragma once

#include "capture/engine.h"

struct allocation_watch;

struct allocation_watch *allocation_watch_new(const struct capture_plan *plan,
                                              struct unwinder *unwinder);
void allocation_watch_free(struct allocation_watch *self);

/* The thread has just been unwound, so its runtime is known if it has one. */
void allocation_watch_note(struct allocation_watch *self, struct process thread,
                           const struct stack *stack);

/* These come before the unwinder forgets the process. */
void allocation_watch_forget_thread(struct allocation_watch *self, struct process thread);
void allocation_watch_forget(struct allocation_watch *self, pid_t pid);

/* Gives the sink the allocations so far. */
void allocation_watch_deliver(struct allocation_watch *self);

/* Takes all breakpoints off, and delivers the rest. */
void allocation_watch_stop(struct allocation_watch *self);
