/* Turns the events of an FXT file, in any order, into the spans and instants of a profile. */
#pragma once

#include <unspool/fxt.h>

#include "profile/profile.h"

struct event_log;

struct event_log *event_log_new(Profile *profile);

/* Takes an instant or any part of a span. `thread` is an index in the profile. */
void event_log_add(struct event_log *log, const usp_fxt_record *event, uint32_t thread);

/* Widens a range of time to hold every event. */
void event_log_widen(const struct event_log *log, uint64_t *first, uint64_t *last);

/* Completes the profile, whose end time must be known, and frees the log. */
void event_log_finish(struct event_log *log);
