/*
 * Collects the spans and probes of programs that use libunspool. lib/trace/handshake.h tells how.
 * No call waits for a program, and none needs to be told of an exec, a new library or an exit: the
 * collector sees those for itself.
 */
#pragma once

#include <stdbool.h>

#include "output/diagnostics.h"

struct collector;

/* `probes` is from probe_patterns_join(). Both arguments must outlast the collector. */
struct collector *collector_new(const char *probes, struct diagnostics *diagnostics);
void collector_free(struct collector *collector);

/* As g_environ_setenv(): adds what makes a command and its children trace from their start. */
char **collector_environ(const struct collector *collector, char **environment);

/*
 * Watches a process until it exits, for a library that the environment has not reached. Returns
 * whether it is alive, and new to the collector.
 */
bool collector_follow(struct collector *collector, pid_t pid);

/* The pid_t of those that were alive when last looked at. */
GArray *collector_processes(const struct collector *collector);

/*
 * Writes what the programs have emitted, spending a few milliseconds at most on each. Returns when
 * to call it again, unless collector_fd() is readable sooner. It must always be the same thread
 * that calls, and programs stop tracing when that thread ends.
 */
uint64_t collector_run(struct collector *collector);
int collector_fd(const struct collector *collector);

/* Writes the rest, and leaves every program untraced. */
void collector_finish(struct collector *collector);

/*
 * After that, warns of each pattern that has matched no probe, here or among the static ones.
 * `obstacle` says why those could not be looked for, or is NULL.
 */
void collector_warn_of_unmatched(const struct collector *collector, uint64_t matched_static,
                                 const char *obstacle);

bool collector_has_pools(const struct collector *collector);
bool collector_has_written(const struct collector *collector);
