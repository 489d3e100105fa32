/*
 * Moves a thread from perf events to pause sampling while copies of its stack are not enough: the
 * stack is deeper than the copy, continues on another stack, or holds code that is being replaced.
 * Finishing a cut copy from live memory instead would give the callers of another moment.
 *
 * An ordinary user's thread cannot be copied in the kernel either. For that it keeps its copies,
 * and is paused as well, though seldom, for the kernel's part alone.
 */
#pragma once

#include "capture/ptrace/pauser.h"

struct ptrace_fallback;

struct ptrace_fallback *ptrace_fallback_new(const struct capture_plan *plan, uint64_t copy_size,
                                            bool copies_skip_kernel);
void ptrace_fallback_free(struct ptrace_fallback *fallback);
struct pauser *ptrace_fallback_pauser(struct ptrace_fallback *fallback);

/* Whether some thread could not be paused. */
bool ptrace_fallback_has_failed(const struct ptrace_fallback *fallback);

/* Whether the pauser accounts for this thread's time at that moment. */
bool ptrace_fallback_covers(const struct ptrace_fallback *fallback, pid_t tid, uint64_t time);

/* Whether it accounts for its time in the kernel, now. */
bool ptrace_fallback_follows(const struct ptrace_fallback *fallback, pid_t tid);

/* Tells how the walk of a copy went. */
void ptrace_fallback_consider(struct ptrace_fallback *fallback, struct process thread,
                              const struct walk_result *result);

/* For a thread whose samples lack that many periods. False if they are not taken over too. */
bool ptrace_fallback_kernel_time(struct ptrace_fallback *fallback, struct process thread,
                                 uint64_t periods);

/* A thread that an interpreter starts may be too short-lived to learn of by a first, cut sample. */
void ptrace_fallback_inherit(struct ptrace_fallback *fallback, struct process thread,
                             pid_t creator);

/* Likewise a server's new worker, if the last one was an interpreter. */
void ptrace_fallback_forked(struct ptrace_fallback *fallback, struct process child, pid_t parent);

void ptrace_fallback_forget(struct ptrace_fallback *fallback, pid_t tid);
