#include "runtimes/ruby/cache.h"

enum {
    MAX_REMEMBERED = 1 << 16
};

void ruby_cache_init(struct ruby_cache *cache, struct sampled_memory *memory,
                     GDestroyNotify free_entry)
{
    *cache = (struct ruby_cache){memory, g_hash_table_new_full(NULL, NULL, NULL, free_entry)};
}

void ruby_cache_clear(struct ruby_cache *cache)
{
    g_hash_table_unref(cache->entries);
}

void ruby_cache_begin(struct ruby_cache *cache)
{
    cache->walks++;
    if (g_hash_table_size(cache->entries) >= MAX_REMEMBERED)
        g_hash_table_remove_all(cache->entries);
}

static struct ruby_cached *check(struct ruby_cache *cache, uint64_t address,
                                 struct fingerprint_batch *batch)
{
    struct ruby_cached *entry = g_hash_table_lookup(cache->entries, GSIZE_TO_POINTER(address));
    if (!entry || entry->checked_in == cache->walks || entry->code->is_broken)
        return entry;
    entry->checked_in = cache->walks;
    if (!snapshot_is_live(cache->memory->snapshot))
        entry->code->is_broken = !sampled_copy_shows(cache->memory, entry->code);
    else if (batch)
        fingerprint_batch_add(batch, entry->code);
    else
        code_is_unchanged(entry->code, source_process(cache->memory->source));
    return entry;
}

void ruby_cache_expect(struct ruby_cache *cache, uint64_t address, struct fingerprint_batch *batch)
{
    check(cache, address, batch);
}

void *ruby_cache_find(struct ruby_cache *cache, uint64_t address)
{
    struct ruby_cached *entry = check(cache, address, NULL);
    return entry && !entry->code->is_broken ? entry : NULL;
}

struct code *ruby_cache_new_code(const struct ruby_cache *cache)
{
    return code_new(module_ref(cache->memory->source->library->module), LIFETIME_REGISTERED);
}

void ruby_cache_add(struct ruby_cache *cache, uint64_t address, struct ruby_cached *entry)
{
    entry->checked_in = cache->walks;
    g_hash_table_insert(cache->entries, GSIZE_TO_POINTER(address), entry);
}

bool ruby_cache_is_current(const struct ruby_cache *cache, const struct ruby_cached *entry)
{
    return snapshot_is_live(cache->memory->snapshot) ||
           code_is_unchanged(entry->code, source_process(cache->memory->source));
}
