/*
 * What has been read of objects, by their addresses. The collector frees objects and moves them,
 * and others take their places, so an entry is used only if its fingerprints held at the sample.
 */
#pragma once

#include "code/fingerprint_batch.h"
#include "code/sampled_memory.h"

/* The start of each entry. */
struct ruby_cached {
    struct code *code; /* for its fingerprints alone */
    uint64_t checked_in;
};

struct ruby_cache {
    struct sampled_memory *memory;
    GHashTable *entries;
    uint64_t walks;
};

/* `free_entry` must drop the entry's code too. */
void ruby_cache_init(struct ruby_cache *cache, struct sampled_memory *memory,
                     GDestroyNotify free_entry);
void ruby_cache_clear(struct ruby_cache *cache);

/* Comes first for each snapshot. */
void ruby_cache_begin(struct ruby_cache *cache);

/* Has an entry checked along with others. The batch must be checked before anything is found. */
void ruby_cache_expect(struct ruby_cache *cache, uint64_t address, struct fingerprint_batch *batch);

void *ruby_cache_find(struct ruby_cache *cache, uint64_t address);

/* With no fingerprints yet. */
struct code *ruby_cache_new_code(const struct ruby_cache *cache);

/* Takes an entry that was read at this sample. */
void ruby_cache_add(struct ruby_cache *cache, uint64_t address, struct ruby_cached *entry);

/* Whether the object is still there, so that what it leads to in the process now is its own. */
bool ruby_cache_is_current(const struct ruby_cache *cache, const struct ruby_cached *entry);
