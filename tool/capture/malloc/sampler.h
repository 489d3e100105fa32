/*
 * Samples malloc() and its relatives in a launched command and what that starts, through a library
 * that is preloaded (lib/alloc). It needs no perf events, and works beside any engine.
 *
 * All of these are the sampling thread's, and all but the first take NULL for a sampler that is
 * off.
 */
#pragma once

#include "capture/sink.h"

struct malloc_sampler;

/* Adds to the environment of a command that has yet to be forked, if its program allows that. */
struct malloc_sampler *malloc_sampler_new(uint64_t interval, const char *program,
                                          GStrv *environment);
void malloc_sampler_free(struct malloc_sampler *self);

void malloc_sampler_connect(struct malloc_sampler *self, struct sink *sink);

/* Whether what this process gets from malloc() is being counted here. */
bool malloc_sampler_covers(const struct malloc_sampler *self, pid_t pid);

/* Is readable when a process wants to be admitted; or -1. */
int malloc_sampler_fd(const struct malloc_sampler *self);

/* Returns when to call it again, unless that descriptor is first. */
uint64_t malloc_sampler_admit(struct malloc_sampler *self);

/* Between these two, and only then, other threads use the sink. */
void malloc_sampler_lend_sink(struct malloc_sampler *self);
void malloc_sampler_reclaim_sink(struct malloc_sampler *self);

/* Gives the sink what has come. To be called a few times a second, after the engine has run. */
void malloc_sampler_drain(struct malloc_sampler *self);

/* The programs then run on unsampled. */
void malloc_sampler_stop(struct malloc_sampler *self);

/* A new line for the user, or NULL. */
char *malloc_sampler_take_notice(struct malloc_sampler *self);
