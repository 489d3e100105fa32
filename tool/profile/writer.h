/* Writes a recording. Ids start at 1, and each thing is added before whatever refers to it. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "profile/recorded.h"
#include "profile/shared_writer.h"

struct recording_writer;

/* Does not take the descriptor. */
struct recording_writer *recording_writer_new(int fd, unsigned frequency, bool wall);
void recording_writer_free(struct recording_writer *writer);

/* A writer for the next file, which takes over the shared writer. The last one can still add lines.
 */
struct recording_writer *recording_writer_follow(struct recording_writer *last, int fd,
                                                 uint64_t time, thread_test *exists);

/*
 * Returns 0, or the errno value of the first write that failed. Each flush starts the compression
 * afresh, so the fewer the better.
 */
int recording_flush(struct recording_writer *writer);

struct unwritten {
    uint64_t samples, events;
};

/* After a flush: what a failure has kept out of the file. */
struct unwritten recording_unwritten(struct recording_writer *writer);

/* The time that one sample stands for. */
uint64_t recording_period(const struct recording_writer *writer);

/* For the records that are not samples, such as names and spans. Any thread may use it. */
struct shared_writer *recording_shared_writer(struct recording_writer *writer);

void recording_add_facts(struct recording_writer *writer, const json_t *facts);
void recording_add_module(struct recording_writer *writer, const struct recorded_module *module);
void recording_add_frame(struct recording_writer *writer, const struct recorded_frame *frame);

/* The frames are innermost first. */
void recording_add_stack(struct recording_writer *writer, uint32_t id, const uint32_t *frames,
                         size_t depth, bool inferred);
void recording_add_sample(struct recording_writer *writer, const struct recorded_sample *sample);
void recording_add_allocation(struct recording_writer *writer,
                              const struct recorded_allocation *allocation);
void recording_add_release(struct recording_writer *writer, uint64_t time, uint64_t block);

/* For Perfetto alone: the loader finds activities from the stacks. */
void recording_begin_activity(struct recording_writer *writer, uint32_t pid, uint32_t tid,
                              uint64_t time, enum activity activity);
void recording_end_activity(struct recording_writer *writer, uint32_t tid, uint64_t time);

/*
 * Adds to a frame that a sample of time has used, or else only allocations. `lines` are struct
 * source_line, outermost first. A reference to them is kept until the next flush.
 */
void recording_add_lines(struct recording_writer *writer, const struct recorded_module *module,
                         uint64_t address, GArray *lines, bool is_timed);
