/*
 * A lane is one writer's way into one pool. Only that writer touches it, so appending an event
 * takes no atomic read-modify-write. Everything here is safe in a signal handler.
 */
#pragma once

#include "sys/clock.h"
#include "sys/compiler.h"
#include "trace/pool.h"

/* Starts out zeroed, which is a lane with no room. */
struct lane {
    struct pool *pool; /* a reference */
    struct chunk *chunk;
    uint64_t *at;
    uint16_t room; /* in words */

    /* Copied from the pool. */
    bool uses_counter;
    uint32_t serial;
    const _Atomic uint32_t *status;
};

static inline uint64_t read_time(bool uses_counter)
{
    return USP_LIKELY(uses_counter) ? usp_sys_counter() : usp_sys_now();
}

/* Whether the lane can take that many words for the pool with this serial number. */
static inline bool lane_is_ready(const struct lane *lane, uint32_t serial, size_t words)
{
    return lane->room >= words && lane->serial == serial && status_is_open(lane->status);
}

/* Shows the reader the words that were written at lane->at. */
static inline void lane_commit(struct lane *lane, uint64_t *at, uint32_t words)
{
    uint32_t room = lane->room - words;
    lane->at = at + words;
    lane->room = room;
    atomic_store_explicit(&lane->chunk->used, CHUNK_WORDS - room, memory_order_release);
}

/* Moves to a new chunk. If there is none to be had, counts an event as lost and is false. */
bool usp_lane_next_chunk(struct lane *lane, bool event_is_end);

void usp_lane_name_thread(struct lane *lane, const char name[THREAD_NAME_SIZE]);

/* Gives up the chunk and the pool. */
void usp_lane_leave(struct lane *lane);

/* Abandons a pool that no recorder has adopted, once this has been called for some seconds. */
void usp_await_adoption(struct pool *pool);

/* Counts an event that no lane could take. */
void usp_count_loss(struct pool *pool, enum loss_reason reason);
