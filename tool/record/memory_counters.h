/* Each process's resident memory and heap, as counters on the timeline. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "profile/shared_writer.h"

struct memory_counters;

struct memory_counters *memory_counters_new(void);
void memory_counters_free(struct memory_counters *self);

/* These two are for the timeline's thread. An older process had a life before the recording. */
void memory_counters_follow(struct memory_counters *self, pid_t pid, bool is_older);

/* Takes the shared writer, but not while it reads. Returns when it is next due. */
uint64_t memory_counters_run(struct memory_counters *self, struct shared_writer *shared_writer,
                             bool is_last);

/* These two are for any thread. The peak is the kernel's, of a command and its descendants. */
void memory_counters_note_heap(struct memory_counters *self, pid_t pid, uint64_t bytes);
void memory_counters_note_exit(struct memory_counters *self, pid_t command, uint64_t peak);

/* After the last run: a peak above all those written, in no process that can be named; or 0. */
uint64_t memory_counters_unplaced_peak(const struct memory_counters *self);
