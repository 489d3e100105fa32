#include "trace/drain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool keep_up_with_ring(struct drain *drain)
{
    size_t ring = ring_size(&drain->transcriber.view);
    if (ring <= drain->ring)
        return true;
    struct chunk_progress *progress = realloc(drain->progress, ring * sizeof *progress);
    struct listed_chunk *queue = realloc(drain->queue, ring * sizeof *queue);
    uint32_t *in_use = realloc(drain->in_use, ring * sizeof *in_use);
    drain->progress = progress ?: drain->progress;
    drain->queue = queue ?: drain->queue;
    drain->in_use = in_use ?: drain->in_use;
    if (!progress || !queue || !in_use)
        return false;
    memset(progress + drain->ring, 0, (ring - drain->ring) * sizeof *progress);
    drain->ring = ring;
    return true;
}

int usp_drain_init(struct drain *drain, const struct transcriber *transcriber)
{
    *drain = (struct drain){*transcriber};
    return keep_up_with_ring(drain) ? 0 : -ENOMEM;
}

void usp_drain_destroy(struct drain *drain)
{
    free(drain->progress);
    free(drain->in_use);
    free(drain->queue);
}

static void find_chunks_in_use(struct drain *drain)
{
    const struct pool_view *view = &drain->transcriber.view;
    uint64_t entries = view->header->entries;
    if (entries == drain->entries)
        return;
    /* A chunk taken during this walk must wait, since the walk may have missed its predecessor. */
    uint64_t ticket_limit = view->header->next_ticket;
    if (!keep_up_with_ring(drain)) /* only now, so that it holds every chunk below the limit */
        return;
    drain->entries = entries;
    drain->in_use_count = 0;
    for (size_t i = 0; i < drain->ring; i++) {
        uint64_t state = view->chunks[i].state;
        if (state & CHUNK_FILLING && state >> CHUNK_TICKET_SHIFT < ticket_limit)
            drain->in_use[drain->in_use_count++] = i;
    }
}

static bool has_news(const struct chunk *chunk, const struct chunk_progress *progress)
{
    return chunk->used > progress->words || chunk->gap.events != progress->gap.events ||
           chunk->namings != progress->namings;
}

static void refill_queue(struct drain *drain)
{
    struct transcriber *transcriber = &drain->transcriber;
    const struct pool_view *view = &transcriber->view;
    find_chunks_in_use(drain);
    drain->queue_start = drain->queue_end = 0;
    size_t still_in_use = 0;
    for (size_t i = 0; i < drain->in_use_count; i++) {
        uint32_t index = drain->in_use[i];
        struct listed_chunk listed = usp_list_chunk(view, index, view->chunks[index].state);
        if (listed.sealed || has_news(&view->chunks[index], &drain->progress[index]))
            drain->queue[drain->queue_end++] = listed;
        if (!listed.sealed)
            drain->in_use[still_in_use++] = index;
    }
    drain->in_use_count = still_in_use;
    if (transcriber->uses_counter)
        usp_timebase_mark_now(&transcriber->timebase);
    usp_sort_chunks(drain->queue, drain->queue_end, false);
}

static void drain_chunk(struct drain *drain, const struct listed_chunk *listed)
{
    const struct pool_view *view = &drain->transcriber.view;
    struct chunk_progress *progress = &drain->progress[listed->index];
    usp_transcribe_chunk(&drain->transcriber, listed, progress, &drain->nesting);
    if (!listed->sealed)
        return;
    usp_transcribe_gap(&drain->transcriber, progress, &drain->nesting);
    *progress = (struct chunk_progress){0};
    view->chunks[listed->index].state = 0;
    view->header->releases++;
}

bool usp_drain_some(struct drain *drain, size_t chunks)
{
    drain->transcriber.view.header->heartbeat++;
    if (drain->queue_start == drain->queue_end)
        refill_queue(drain);
    for (; chunks > 0 && drain->queue_start < drain->queue_end; chunks--)
        drain_chunk(drain, &drain->queue[drain->queue_start++]);
    return drain->queue_start < drain->queue_end;
}

void usp_drain_finish(struct drain *drain)
{
    const struct pool_view *view = &drain->transcriber.view;
    view->header->status = POOL_CLOSED;
    if (drain->queue_start < drain->queue_end)
        usp_drain_some(drain, SIZE_MAX);
    usp_drain_some(drain, SIZE_MAX);
    for (size_t i = 0; i < drain->ring; i++)
        usp_transcribe_gap(&drain->transcriber, &drain->progress[i], &drain->nesting);
    usp_transcribe_pool_gaps(&drain->transcriber);
}
