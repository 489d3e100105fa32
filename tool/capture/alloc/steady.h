/* Breakpoints that stay on in every thread of a process, for paths that are taken seldom. */
#pragma once

#include "capture/alloc/hit.h"
#include "process/process.h"

struct steady_breakpoints;

/* `poller` is an epoll descriptor, which becomes ready when the rings should be drained. */
struct steady_breakpoints *steady_breakpoints_new(struct hit_queue *queue, int poller);
void steady_breakpoints_free(struct steady_breakpoints *self);

/* Returns 0 or an errno value. */
int steady_breakpoints_add(struct steady_breakpoints *self, pid_t pid,
                           const struct slow_path *path);
void steady_breakpoints_forget(struct steady_breakpoints *self, pid_t pid);

/* Returns a process in which a path has proved too busy, and is no longer watched; or 0. */
pid_t steady_breakpoints_drain(struct steady_breakpoints *self);
