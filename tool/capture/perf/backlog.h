/* Room behind the rings, for the copies of stacks that come while the sampling thread is late. */
#pragma once

#include "capture/perf/events.h"

struct backlog;

/* Starts threads that wait on the rings, so nobody else may wait on the events' poller. */
struct backlog *backlog_new(const struct perf_events *events);
void backlog_free(struct backlog *self);

/* That CPU's oldest record, or NULL. It lasts until the next call for the same CPU. */
const struct perf_event_header *backlog_peek(struct backlog *self, unsigned cpu);

/* Passes the record that was peeked at. */
void backlog_pass(struct backlog *self, unsigned cpu);
