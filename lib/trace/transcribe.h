/*
 * Turns a pool's chunks into FXT records. The pool may belong to another process, which can change
 * any byte of it at any moment: each size is read once and checked, and the work done is bounded by
 * the pool's size. Nothing here allocates, so it is safe in a signal handler.
 */
#pragma once

#include "trace/chunk_list.h"
#include "trace/timebase.h"

/* Takes the place of a writer in a recorder, which has more to do than write. */
struct transcript_ops {
    uint64_t (*translate_tid)(void *context, uint64_t tid);
    void (*name_thread)(void *context, uint64_t tid, const char *name);
    int (*write)(void *context, usp_fxt_record *event); /* as usp_fxt_write() */
    void (*write_hit)(void *context, const usp_fxt_record *hit);
    void (*interrupt)(void *context, uint64_t tid); /* some of the thread's events are missing */
};

struct transcriber {
    struct pool_view view;
    usp_fxt_writer *writer;
    uint64_t pid;
    const struct transcript_ops *ops; /* or NULL, to use the writer */
    void *context;
    bool uses_counter;
    struct timebase timebase;
    int64_t clock_lead; /* is taken off each time, once that is in nanoseconds */
    uint64_t lost[LOSS_REASONS];
};

/* A gap, in nanoseconds. */
struct known_gap {
    uint64_t events, ends, from, until;
};

/* How much of a chunk has been written. Starts out zeroed. */
struct chunk_progress {
    uint32_t words, namings;
    uint64_t tid;
    uint64_t time; /* of the last event */
    struct known_gap gap;
};

/* The spans that have begun in the output and not ended. An end beyond them is left out. */
struct nesting {
    uint64_t depth;
    bool lacks_start; /* earlier events were overwritten */
};

/* Writes the events that are new. The timebase must have a mark from after the listing. */
void usp_transcribe_chunk(struct transcriber *transcriber, const struct listed_chunk *listed,
                          struct chunk_progress *progress, struct nesting *nesting);

/* Writes the gap after a chunk that will get no more events, if it has one. */
void usp_transcribe_gap(struct transcriber *transcriber, const struct chunk_progress *progress,
                        struct nesting *nesting);

/* Writes the gaps that belong to no chunk. Call it once, last. */
void usp_transcribe_pool_gaps(struct transcriber *transcriber);

const char *usp_loss_name(enum loss_reason reason);
