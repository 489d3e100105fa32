/* The thread that looks after the breakpoints, so that they do not wait for unwinding. */
#pragma once

#include "capture/alloc/hit.h"
#include "process/process.h"

struct watcher;

struct watcher *watcher_new(uint64_t interval);
void watcher_free(struct watcher *self);

/* A tid of 0 stands for all of the process, unless the path has a tally. Returns 0 or an errno. */
int watcher_add(struct watcher *self, struct process threads, const struct slow_path *path);

bool watcher_has_thread(struct watcher *self, pid_t tid);
void watcher_set_counters(struct watcher *self, pid_t tid, uint64_t address);

void watcher_forget(struct watcher *self, struct process threads);

struct watched_hits {
    GPtrArray *hits;
    uint64_t lost;
    pid_t too_busy; /* a process in which a path has been given up, or 0 */
};

struct watched_hits watcher_take(struct watcher *self);
