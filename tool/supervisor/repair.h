/*
 * Hides a stop from the thread. To the kernel, a request to stop is like a signal, so a system call
 * that is under way may end early: with EINTR, which is made again, or with a short count.
 *
 * A short call has had effects, so only its remainder may be made, and the two counts must be added
 * up. That can take for ever, as on a full pipe, and we must be free to go. So the thread does it
 * by itself, in a few instructions that are put in the unused end of its vdso, with a frame below
 * its stack's red zone. They leave every register as the whole call would have. One file per
 * architecture.
 */
#pragma once

#include "supervisor/stop.h"

/* For a thread in a ptrace stop. Also describes it, as the program knows it. */
bool repair_stop(struct process thread, struct stop *stop);

/* For one that has just finished an exec while attached, which withholds setuid and its kin. */
void repair_exec(pid_t pid);

/* If the snapshot is in those instructions, puts it back at the call that they are finishing. */
void repair_snapshot(struct snapshot *snapshot);
