/*
 * Collects the events of programs that use libunspool, for a recorder's single-threaded loop.
 * lib/trace/handshake.h tells how. No call waits for a program, and none needs to be told of an
 * exit: the collector sees that for itself.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include <unspool/fxt.h>

typedef struct collector Collector;

/* Events go to the writer, with times in CLOCK_MONOTONIC nanoseconds. */
Collector *collector_new(usp_fxt_writer *writer, GError **error);
void collector_free(Collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collector, collector_free)

/* As g_environ_setenv(): adds what makes a command and its children trace from their start. */
char **collector_environ(const Collector *collector, char **environment);

/* Call this when a process is first seen, has exec'd, or has mapped a file's code. It is cheap. */
void collector_notice(Collector *collector, pid_t pid);

/*
 * Writes what the programs have emitted, spending a few milliseconds at most on each. Returns
 * whether more is waiting, in which case the loop should not sleep. Otherwise call it every 10 ms
 * or so: a program gives up on a recorder that is silent for many seconds.
 */
bool collector_drain(Collector *collector);

/* Writes the rest, and leaves every program untraced. Only the calls below may follow. */
void collector_finish(Collector *collector);

struct collector_loss {
    const char *reason;
    uint64_t count;
};

/* The events lost, for each reason that has any, ending with a NULL reason. */
const struct collector_loss *collector_losses(const Collector *collector);

/* Lines about programs whose events could not be collected, ending with NULL. */
const char *const *collector_warnings(const Collector *collector);
