/* A reader's notes of the chunks that it is about to read. Safe in a signal handler. */
#pragma once

#include "trace/layout.h"

/* A chunk as it stood when it was listed. */
struct listed_chunk {
    uint64_t ticket;
    uint64_t stream, sequence;
    uint32_t index, used;
    bool has_gap, sealed;
};

/* Lists a chunk, given a state with CHUNK_FILLING that was just read from it. */
struct listed_chunk usp_list_chunk(const struct pool_view *view, size_t index, uint64_t state);

/* Sorts by ticket, or by stream and then ticket. */
void usp_sort_chunks(struct listed_chunk *chunks, size_t count, bool by_stream);
