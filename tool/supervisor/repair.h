/*
 * Hides a stop from the thread. To the kernel, a request to stop is like a signal, so a system call
 * that is under way may end early: with EINTR, which is made again, or with a short count. A short
 * call has had effects, so only its remainder may be made, and the two counts must be added up.
 * One file per architecture.
 */
#pragma once

#include <signal.h>

#include "supervisor/remainder.h"
#include "supervisor/stop.h"

#define CALL_STOP (SIGTRAP | 0x80) /* as WSTOPSIG() gives the entry or exit of a system call */

/* A repair that takes more than one stop. */
struct repair {
    int step;         /* 0 if there is none */
    bool has_entered; /* the step's call, so that the next stop is at its end */
    bool may_block;   /* in that call, for ever */

    bool is_certain;           /* that no signal of the program's cut the call */
    struct system_call before; /* what it was blocked in, just before the stop */
    struct registers cut;      /* as the program would find them if we did no more */
    uint64_t first_argument;
    uint64_t kept_out; /* the signals that were blocked during the call */
};

/* For a thread that is attached, and about to be asked to stop. */
void repair_begin(struct repair *self, struct process thread);

/* For one that has stopped. Also describes it, as the program knows it. */
bool repair_stop(struct repair *self, struct process thread, struct stop *stop);

/*
 * False if it may now be detached. Otherwise it is running, and this must be called again at its
 * next stop. `status` is that of the latest, from waitpid().
 */
bool repair_release(struct repair *self, struct process thread, int status);

/* For one that has just finished an exec while attached, which withholds setuid and its kin. */
void repair_exec(pid_t pid);

/* If the snapshot is in a stub (stub.h), puts it back at the call that is being finished. */
void repair_snapshot(struct snapshot *snapshot);
