/*
 * Moves a thread from perf events to pause sampling while copies of its stack are not enough: the
 * stack is deeper than the copy, continues on another stack, or holds code that is being replaced;
 * or the thread spends time in the kernel, where it cannot be copied.
 * Finishing a cut copy from live memory instead would give the callers of another moment.
 */
#pragma once

#include "capture/pauser.h"

struct handover;

struct handover *handover_new(const struct capture_plan *plan, uint64_t copy_size,
                              bool copies_skip_kernel);
void handover_free(struct handover *handover);
struct pauser *handover_pauser(struct handover *handover);

/* Whether some thread could not be paused. */
bool handover_has_failed(const struct handover *handover);

/* Whether the pauser accounts for this thread's time at that moment. */
bool handover_covers(const struct handover *handover, pid_t tid, uint64_t time);

/* Tells how the walk of a copy went. */
void handover_consider(struct handover *handover, struct process thread,
                       const struct verdict *verdict);

/* For a thread whose samples lack that many periods. False if they are not taken over too. */
bool handover_kernel_time(struct handover *handover, struct process thread, uint64_t periods);

/* A thread that an interpreter starts may be too short-lived to learn of by a first, cut sample. */
void handover_inherit(struct handover *handover, struct process thread, pid_t creator);

void handover_forget(struct handover *handover, pid_t tid);
