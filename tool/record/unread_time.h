/*
 * The time under interpreters that are not read. The user is told of one only if it has a fair
 * share of the samples: not when a build ran a script for a moment, or a program only links it.
 */
#pragma once

#include "capture/sink.h"
#include "record/stats.h"

struct unread_time;

struct unread_time *unread_time_new(void);
void unread_time_free(struct unread_time *self);

void unread_time_count(struct unread_time *self, const struct sample *sample);

/* Gives the notices, and starts to count anew. In a dump of stacks, one thread is enough. */
void unread_time_report(struct unread_time *self, bool is_dump, struct stats *stats);
