#include "trace/lane.h"

/* How long a recorder may be silent before the program stops tracing for it. */
#define PATIENCE_WITH_ROOM (30 * USP_SECOND)
#define PATIENCE_WHEN_FULL (5 * USP_SECOND)

static void widen_gap(struct gap *gap, uint64_t time)
{
    uint64_t unset = 0;
    atomic_compare_exchange_strong(&gap->from, &unset, time);
    atomic_store_explicit(&gap->until, time, memory_order_relaxed);
    gap->events++;
}

void usp_count_loss(struct pool *pool, enum loss_reason reason)
{
    widen_gap(&pool->view.header->gaps[reason], read_time(pool->uses_counter));
}

static bool can_take(const struct pool *pool, const struct chunk *chunk, uint64_t state,
                     uint64_t ticket)
{
    if (state == 0)
        return true;
    /* A slow thread's chunk may be next in the ring and yet hold the latest events. */
    return pool->overwrites && (state & (CHUNK_SEALED | CHUNK_PINNED)) == CHUNK_SEALED &&
           ticket - chunk->sealed_at >= pool->view.chunk_count / 2;
}

static struct chunk *search_ring(struct pool *pool, size_t ring)
{
    const struct pool_view *view = &pool->view;
    for (size_t step = 0; step < 2 * ring; step++) {
        uint64_t ticket = view->header->next_ticket++;
        struct chunk *chunk = &view->chunks[ticket % ring];
        uint64_t state = chunk->state;
        if (can_take(pool, chunk, state, ticket) &&
            atomic_compare_exchange_strong(&chunk->state, &state,
                                           ticket << CHUNK_TICKET_SHIFT | CHUNK_CLAIMED))
            return chunk;
    }
    return NULL;
}

static struct chunk *claim_chunk(struct pool *pool)
{
    const struct pool_view *view = &pool->view;
    uint64_t releases = view->header->releases;
    if (releases == pool->exhausted_at)
        return NULL;
    for (;;) {
        uint64_t ring = ring_size(view);
        struct chunk *chunk = search_ring(pool, ring);
        if (chunk)
            return chunk;
        if (ring == view->chunk_count)
            break;
        atomic_compare_exchange_strong(&view->header->ring, &ring, 2 * ring);
    }
    pool->exhausted_at = releases;
    return NULL;
}

static void seal(struct pool *pool, struct chunk *chunk)
{
    struct pool_header *header = pool->view.header;
    atomic_store_explicit(&chunk->sealed_at, header->next_ticket, memory_order_relaxed);
    chunk->state |= CHUNK_SEALED;
    if (pool->overwrites)
        header->releases++;
}

static void set_name(struct chunk *chunk, const _Atomic uint64_t *name)
{
    for (size_t i = 0; i < THREAD_NAME_SIZE / FXT_WORD; i++)
        atomic_store_explicit(&chunk->thread_name[i], name[i], memory_order_relaxed);
    atomic_store_explicit(&chunk->namings, chunk->namings + 1, memory_order_release);
}

void usp_lane_name_thread(struct lane *lane, const char name[THREAD_NAME_SIZE])
{
    _Atomic uint64_t words[THREAD_NAME_SIZE / FXT_WORD];
    memcpy(words, name, sizeof words);
    if (lane->chunk)
        set_name(lane->chunk, words);
}

static void enter_chunk(struct lane *lane, struct chunk *chunk)
{
    static const _Atomic uint64_t no_name[THREAD_NAME_SIZE / FXT_WORD];
    const struct pool_view *view = &lane->pool->view;
    struct chunk *previous = lane->chunk;
    uint64_t state = chunk->state;
    chunk->tid = previous ? previous->tid : usp_sys_tid();
    chunk->stream = previous ? previous->stream : state >> CHUNK_TICKET_SHIFT;
    chunk->sequence = previous ? previous->sequence + 1 : 0;
    memset(&chunk->gap, 0, sizeof chunk->gap);
    atomic_store_explicit(&chunk->used, 0, memory_order_relaxed);
    set_name(chunk, previous ? previous->thread_name : no_name);
    if (previous)
        seal(lane->pool, previous);
    atomic_store_explicit(&chunk->state, state | CHUNK_FILLING, memory_order_release);
    view->header->entries++;

    lane->chunk = chunk;
    lane->at = view->words + (chunk - view->chunks) * CHUNK_WORDS;
    lane->status = &view->header->status;
    lane->serial = lane->pool->serial;
    lane->uses_counter = lane->pool->uses_counter;
    lane->room = CHUNK_WORDS;
}

/* Silence counts for a second at most between calls, as the program may have been stopped too. */
static void listen_for_recorder(struct pool *pool, uint64_t patience)
{
    struct pool_header *header = pool->view.header;
    uint64_t now = usp_sys_now(), heartbeat = header->heartbeat;
    int64_t elapsed = now - atomic_exchange(&pool->last_listened, now);
    if (atomic_exchange(&pool->last_heartbeat, heartbeat) != heartbeat) {
        pool->silence = 0;
        return;
    }
    pool->silence += elapsed < (int64_t)USP_SECOND ? (uint64_t)elapsed : USP_SECOND;
    if ((int64_t)pool->silence > (int64_t)patience)
        header->status = POOL_ABANDONED;
}

void usp_await_adoption(struct pool *pool)
{
    listen_for_recorder(pool, PATIENCE_WHEN_FULL);
}

static struct chunk *claim_first_chunk(struct pool *pool)
{
    /* A writer keeps its chunk until it has the next, so some must stay in circulation. */
    bool admitted = pool->writers++ < pool->view.chunk_count / 4 * 3;
    struct chunk *chunk = admitted ? claim_chunk(pool) : NULL;
    if (!chunk) {
        pool->writers--;
        usp_count_loss(pool, admitted ? LOSS_BUFFER_FULL : LOSS_TOO_MANY_THREADS);
    }
    return chunk;
}

bool usp_lane_next_chunk(struct lane *lane, bool event_is_end)
{
    struct pool *pool = lane->pool;
    struct chunk *chunk = lane->chunk ? claim_chunk(pool) : claim_first_chunk(pool);
    if (chunk) {
        enter_chunk(lane, chunk);
    } else if (lane->chunk) {
        lane->room = 0; /* no smaller event may slip in after the gap */
        if (event_is_end)
            lane->chunk->gap.ends++;
        widen_gap(&lane->chunk->gap, read_time(pool->uses_counter));
    }
    if (pool->session == SESSION_RECORDER)
        listen_for_recorder(pool, chunk ? PATIENCE_WITH_ROOM : PATIENCE_WHEN_FULL);
    return chunk;
}

void usp_lane_leave(struct lane *lane)
{
    if (lane->chunk) {
        seal(lane->pool, lane->chunk);
        lane->pool->writers--;
    }
    if (lane->pool)
        usp_pool_put(lane->pool);
    *lane = (struct lane){0};
}
