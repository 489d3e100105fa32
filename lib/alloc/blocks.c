#include "alloc/blocks.h"

#include <stddef.h>

uint32_t usp_blocks_add(struct blocks *blocks, const void *address)
{
    uint32_t bucket = bucket_of(address);
    for (uint16_t taken = blocks->taken[bucket]; taken != UINT16_MAX;) {
        uint32_t way = __builtin_ctz(~taken), block = way * BLOCK_BUCKETS + bucket + 1;
        if (atomic_compare_exchange_weak(&blocks->taken[bucket], &taken, taken | 1 << way)) {
            blocks_move(blocks, block, address);
            return block;
        }
    }
    return 0;
}

uint32_t usp_blocks_find(const struct blocks *blocks, const void *address)
{
    uint32_t bucket = bucket_of(address);
    for (uint32_t ways = address ? blocks->taken[bucket] : 0; ways; ways &= ways - 1) {
        uint32_t index = __builtin_ctz(ways) * BLOCK_BUCKETS + bucket;
        if (blocks->addresses[index] == (uintptr_t)address)
            return index + 1;
    }
    return 0;
}

void usp_blocks_remove(struct blocks *blocks, uint32_t block)
{
    blocks_move(blocks, block, NULL);
    blocks->taken[(block - 1) % BLOCK_BUCKETS] &= ~(1 << (block - 1) / BLOCK_BUCKETS);
}
