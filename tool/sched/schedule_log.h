/* When a process's threads and children ran, and on which CPU, as FXT scheduling records. */
#pragma once

#include "output/diagnostics.h"

enum schedule_need {
    SCHEDULE_UNWANTED,
    SCHEDULE_LIKELY, /* keep track, but write nothing */
    SCHEDULE_WANTED,
};

struct schedule_log;

/* Follows the process from now on, at little cost until it is wanted. A failure is told then. */
struct schedule_log *schedule_log_new(pid_t pid, struct diagnostics *diagnostics);
void schedule_log_free(struct schedule_log *self);

/* Follows another process too. */
void schedule_log_add(struct schedule_log *self, pid_t pid);

/* Returns when to call it again, unless schedule_log_fd() is readable sooner. */
uint64_t schedule_log_run(struct schedule_log *self, enum schedule_need need);
int schedule_log_fd(const struct schedule_log *self);

/* Follows a last run. `processes` are the pid_t in which a thread may have run without a break. */
void schedule_log_finish(struct schedule_log *self, const GArray *processes);
