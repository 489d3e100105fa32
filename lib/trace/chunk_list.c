#include "trace/chunk_list.h"

struct listed_chunk usp_list_chunk(const struct pool_view *view, size_t index, uint64_t state)
{
    /* In this order, because a gap and a seal both follow the chunk's last event. */
    const struct chunk *chunk = &view->chunks[index];
    bool has_gap = chunk->gap.events > 0;
    uint32_t used = chunk->used;
    return (struct listed_chunk){.ticket = state >> CHUNK_TICKET_SHIFT,
                                 .stream = chunk->stream,
                                 .sequence = chunk->sequence,
                                 .index = index,
                                 .used = used < CHUNK_WORDS ? used : CHUNK_WORDS,
                                 .has_gap = has_gap,
                                 .sealed = state & CHUNK_SEALED};
}

static bool precedes(const struct listed_chunk *a, const struct listed_chunk *b, bool by_stream)
{
    return by_stream && a->stream != b->stream ? a->stream < b->stream : a->ticket < b->ticket;
}

/* Shell's sort, since qsort() may allocate. */
void usp_sort_chunks(struct listed_chunk *chunks, size_t count, bool by_stream)
{
    for (size_t step = count; step > 1;) {
        step = step < 5 ? 1 : step * 5 / 11;
        for (size_t next = step; next < count; next++) {
            struct listed_chunk moving = chunks[next];
            size_t i = next;
            for (; i >= step && precedes(&moving, &chunks[i - step], by_stream); i -= step)
                chunks[i] = chunks[i - step];
            chunks[i] = moving;
        }
    }
}
