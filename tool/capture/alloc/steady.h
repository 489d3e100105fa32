/* Breakpoints that stay on, for paths that are taken seldom. */
#pragma once

#include "capture/alloc/hit.h"
#include "process/process.h"

struct steady_breakpoints;

/* `poller` is an epoll descriptor, which becomes ready when the rings should be drained. */
struct steady_breakpoints *steady_breakpoints_new(struct hit_queue *queue, int poller);
void steady_breakpoints_free(struct steady_breakpoints *self);

/* A tid of 0 stands for all of the process. Returns 0 or an errno value. */
int steady_breakpoints_add(struct steady_breakpoints *self, struct process threads,
                           const struct slow_path *path);
void steady_breakpoints_forget(struct steady_breakpoints *self, struct process threads);

/* Returns a process in which a path has proved too busy, and is no longer watched; or 0. */
pid_t steady_breakpoints_drain(struct steady_breakpoints *self);
