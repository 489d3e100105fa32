/*
 * A track for each thread that Perfetto shows as a band. Activities can change with every sample,
 * so a band has the commonest of each few, which keeps it legible and the file small. A process
 * has none until a runtime has worked in it: they would add nothing to its threads' states.
 */
#pragma once

#include "capture/sink.h"
#include "profile/writer.h"

struct activity_bands;

struct activity_bands *activity_bands_new(struct recording_writer *writer);

/* Ends every band. */
void activity_bands_free(struct activity_bands *self);

void activity_bands_add(struct activity_bands *self, const struct sample *sample,
                        enum activity activity);

/* Ends and forgets those of threads that have had no sample since then. */
void activity_bands_expire(struct activity_bands *self, uint64_t time);
