/* Empties a pool while its program runs: the job of the writer thread, and of a recorder. */
#pragma once

#include "trace/transcribe.h"

struct drain {
    struct transcriber transcriber;
    struct nesting nesting; /* of all threads together, which only bounds what a gap may claim */
    size_t ring;            /* the chunks that there is room for below */
    struct chunk_progress *progress; /* for each chunk */
    uint32_t *in_use;                /* chunks that were, when the header had this many entries */
    size_t in_use_count;
    uint64_t entries;
    struct listed_chunk *queue;
    size_t queue_start, queue_end;
};

/* The transcriber needs its view, a writer or ops, and a mark from before the first event. */
int usp_drain_init(struct drain *drain, const struct transcriber *transcriber);
void usp_drain_destroy(struct drain *drain);

/* Writes what is new in up to `chunks` chunks. Returns whether it knows of more. */
bool usp_drain_some(struct drain *drain, size_t chunks);

/* Closes the pool, and writes all that is left in it. */
void usp_drain_finish(struct drain *drain);
