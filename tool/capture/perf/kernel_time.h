/*
 * An ordinary user's perf events skip each tick that falls in the kernel, so nothing says whose
 * time that was. A thread's own clock says how much of it there is. Once there is enough to matter
 * it is handed to the pauser, whose stops come as a call returns, in its caller; or it is labelled.
 */
#pragma once

#include "capture/ptrace/fallback.h"

struct kernel_time;

struct kernel_time *kernel_time_new(const struct capture_plan *plan);
void kernel_time_free(struct kernel_time *self);

void kernel_time_follow(struct kernel_time *self, struct process id, bool is_new);
void kernel_time_forget(struct kernel_time *self, pid_t tid);

/* The thread has had a sample. */
void kernel_time_count(struct kernel_time *self, pid_t tid);

/* Some samples are missing for another reason. */
void kernel_time_doubt(struct kernel_time *self);

/* Before and after the rings are drained. The second returns the periods that it has labelled. */
void kernel_time_read(struct kernel_time *self);
uint64_t kernel_time_settle(struct kernel_time *self, struct ptrace_fallback *fallback);
