/* The sink of `record`: follows the processes, unwinds their snapshots and sends on the samples. */
#pragma once

#include "capture/alloc/watch.h"
#include "output/writer_thread.h"
#include "record/stats.h"
#include "record/timeline.h"

struct pipeline;

struct pipeline *pipeline_new(void);
void pipeline_free(struct pipeline *self);

/* Engines may be given the sink at once, but must not use it before this. */
void pipeline_connect(struct pipeline *self, struct writer_thread *writer_thread);

/* Has the timeline told of each process that an engine meets. */
void pipeline_inform(struct pipeline *self, struct timeline *timeline);

/* Has the runtimes' heaps watched from now on. What was seen is taken after each of the engine's
 * turns. */
void pipeline_watch_allocations(struct pipeline *self, const struct capture_plan *plan);
void pipeline_take_allocations(struct pipeline *self, bool is_last);

/* Keeps only the first sample of each of these threads, and takes it out of the set. */
void pipeline_count_only_once(struct pipeline *self, GHashTable *tids);

/* For --wall, while malloc is sampled. See capture/malloc/stand_ins.h. */
void pipeline_spread_malloc_waits(struct pipeline *self);

/* Call it once the writing thread has been told to begin another file. */
void pipeline_next_file(struct pipeline *self);

/* At the end of a file: adds a notice for each interpreter that mattered in it and is not read. */
void pipeline_report_unread(struct pipeline *self);

struct sink *pipeline_sink(struct pipeline *self);
struct unwinder *pipeline_unwinder(struct pipeline *self);
struct stats *pipeline_stats(struct pipeline *self);

/* Reads a process that is already running, ahead of its first sample. */
void pipeline_prepare(struct pipeline *self, struct process process);

/* Tells the timeline the size of each runtime's heap, unless that is taking too much time. */
void pipeline_measure_heaps(struct pipeline *self);
