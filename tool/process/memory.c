#include <string.h>

#include "process/read_cache.h"

#define MAX_COPY (UINT64_C(1) << 30)

enum {
    BLOCK_SIZE = 2048, /* within a page, so that it is all readable or not at all */
    BLOCK_COUNT = 64,
    SURELY_AFFORDABLE = 64 << 10,
};

struct cache {
    bool is_open;
    unsigned filled; /* the oldest block makes way */
    pid_t pid;
    uint64_t starts[BLOCK_COUNT];
    uint8_t blocks[BLOCK_COUNT][BLOCK_SIZE];
};

static GPrivate own_cache = G_PRIVATE_INIT(g_free);

ReadCache read_cache_open(void)
{
    struct cache *cache = g_private_get(&own_cache);
    if (!cache)
        g_private_set(&own_cache, cache = g_new0(struct cache, 1));
    ReadCache scope = {!cache->is_open};
    cache->is_open = true;
    return scope;
}

void read_cache_close(ReadCache *scope)
{
    struct cache *cache = g_private_get(&own_cache);
    if (!scope->is_outermost)
        return;
    cache->is_open = false;
    cache->filled = 0;
}

void read_cache_empty(void)
{
    struct cache *cache = g_private_get(&own_cache);
    if (cache)
        cache->filled = 0;
}

static size_t read_now(const struct process *process, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    ssize_t count = process_vm_readv(process->tid, &here, 1, &there, 1, 0);
    return count < 0 ? 0 : count;
}

static const uint8_t *find_block(struct cache *cache, const struct process *process, uint64_t start)
{
    if (cache->pid != process->pid)
        cache->filled = 0;
    cache->pid = process->pid;
    for (unsigned i = MIN(cache->filled, BLOCK_COUNT); i-- > 0;)
        if (cache->starts[i] == start)
            return cache->blocks[i];
    unsigned i = cache->filled % BLOCK_COUNT;
    if (read_now(process, start, cache->blocks[i], BLOCK_SIZE) != BLOCK_SIZE)
        return NULL;
    cache->starts[i] = start;
    cache->filled++;
    return cache->blocks[i];
}

size_t process_read(const struct process *process, uint64_t address, void *bytes, size_t size)
{
    struct cache *cache = g_private_get(&own_cache);
    if (!cache || !cache->is_open || size > BLOCK_SIZE)
        return read_now(process, address, bytes, size);
    size_t done = 0;
    while (done < size) {
        size_t offset = (address + done) % BLOCK_SIZE, part = MIN(size - done, BLOCK_SIZE - offset);
        const uint8_t *block = find_block(cache, process, address + done - offset);
        if (!block)
            break;
        memcpy((uint8_t *)bytes + done, block + offset, part);
        done += part;
    }
    return done;
}

bool process_gather(const struct process *process, const struct iovec *stretches, size_t count,
                    void *bytes, size_t size)
{
    struct iovec here = {bytes, size};
    return process_vm_readv(process->tid, &here, 1, stretches, count, 0) == (ssize_t)size;
}

void *process_copy(const struct process *process, uint64_t address, uint64_t size)
{
    uint8_t last;
    if (size == 0 || size > MAX_COPY ||
        (size > SURELY_AFFORDABLE && !PROCESS_READ(process, address + size - 1, &last)))
        return NULL;
    g_autofree void *copy = g_try_malloc(size);
    return copy && process_read_all(process, address, copy, size) ? g_steal_pointer(&copy) : NULL;
}
