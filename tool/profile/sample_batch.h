/* The stacks and samples of time that wait for the next flush. */
#pragma once

#include "profile/deflater.h"
#include "profile/recorded.h"
#include "profile/thread_tracks.h"

struct sample_batch;

struct sample_batch *sample_batch_new(struct thread_tracks *tracks);
void sample_batch_free(struct sample_batch *self);

/* These return the memory that they have added. The frames are innermost first. */
size_t sample_batch_add_stack(struct sample_batch *self, uint32_t id, const uint32_t *frames,
                              size_t depth, bool inferred);
size_t sample_batch_add(struct sample_batch *self, const struct recorded_sample *sample);

/* Empties it. */
void sample_batch_write(struct sample_batch *self, struct deflater *deflater);
