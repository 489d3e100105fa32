/*
 * The sampled blocks that have not been freed. Every free() asks, so the usual answer takes one
 * load. No lock is taken: a block belongs to the thread that is allocating or freeing it.
 */
#pragma once

#include <stdbool.h>

#include "alloc/channel.h"

enum {
    BLOCK_WAYS = 16,
    BLOCK_BUCKETS = MAX_BLOCKS / BLOCK_WAYS,
};

struct blocks {
    _Atomic uint16_t taken[BLOCK_BUCKETS]; /* a bit for each way */
    /* By way first, so that a few blocks touch only a few pages. */
    _Atomic uintptr_t addresses[MAX_BLOCKS];
};

/* Neighbours, which are often freed together, share a cache line. */
static inline uint32_t bucket_of(const void *address)
{
    return ((uintptr_t)address >> 4 ^ (uintptr_t)address >> 19) % BLOCK_BUCKETS;
}

static inline bool blocks_may_hold(const struct blocks *blocks, const void *address)
{
    return atomic_load_explicit(&blocks->taken[bucket_of(address)], memory_order_relaxed);
}

/* Both return the block's number, or 0. */
uint32_t usp_blocks_add(struct blocks *blocks, const void *address);
uint32_t usp_blocks_find(const struct blocks *blocks, const void *address);

/* With NULL it keeps its number, and its address may be another's. */
static inline void blocks_move(struct blocks *blocks, uint32_t block, const void *address)
{
    atomic_store_explicit(&blocks->addresses[block - 1], (uintptr_t)address, memory_order_relaxed);
}

void usp_blocks_remove(struct blocks *blocks, uint32_t block);
