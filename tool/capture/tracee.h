/*
 * Stops threads with ptrace, for a moment each.
 *
 * A thread is attached only from the request until its release. One that stayed attached would stop
 * at each of its signals, which runtimes use for safepoints; be woken by those that it ignores;
 * lose setuid at exec; and be closed to debuggers. Attaching again costs one system call.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

#include "process/process.h"

/* Whether ptrace can be called at all, which a seccomp filter may forbid. */
bool tracee_is_possible(void);

/* Asks for a stop, which command_reap() reports. `awaited` is the set of those asked before. */
bool tracee_interrupt(struct process thread, GHashTable *awaited);

/* Lets a stopped thread go, with the signal that it was about to receive. */
void tracee_release(const siginfo_t *stop);
