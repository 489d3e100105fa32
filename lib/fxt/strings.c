#include "fxt/strings.h"

#include <stdlib.h>

enum {
    FIRST_SLOT = 1 + FXT_SCRATCH_SLOTS,
    SLOT_COUNT = FXT_STRING_SLOTS - FIRST_SLOT,
};

static uint16_t *bucket_of(struct fxt_strings *strings, const char *bytes, size_t size)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = size, word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = (hash ^ word) * golden_ratio;
        hash ^= hash >> 32;
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (uint8_t)*bytes++;
    return &strings->buckets[((hash ^ word) * golden_ratio >> 48) % FXT_STRING_BUCKETS];
}

static void evict(struct fxt_strings *strings, uint16_t slot)
{
    struct fxt_string_entry *entry = &strings->entries[slot];
    if (!entry->bytes)
        return;
    uint16_t *link = bucket_of(strings, entry->bytes, entry->size);
    while (*link != slot)
        link = &strings->entries[*link].next;
    *link = entry->next;
    free(entry->bytes);
    entry->bytes = NULL;
}

void usp_fxt_strings_clear(struct fxt_strings *strings)
{
    /* Slots fill from the first, so the first empty one is the end. */
    for (size_t slot = FIRST_SLOT; slot < FXT_STRING_SLOTS && strings->entries[slot].bytes; slot++)
        evict(strings, slot);
    strings->rotation = 0;
}

static uint16_t free_a_slot(struct fxt_strings *strings)
{
    for (;;) {
        uint16_t slot = FIRST_SLOT + strings->rotation;
        strings->rotation = (strings->rotation + 1) % SLOT_COUNT;
        const struct fxt_string_entry *entry = &strings->entries[slot];
        if (!entry->bytes || entry->last_record != strings->record) {
            evict(strings, slot);
            return slot;
        }
    }
}

uint16_t usp_fxt_strings_slot(struct fxt_strings *strings, usp_fxt_string string, bool *is_new)
{
    *is_new = true;
    if (string.size > UINT8_MAX)
        return ++strings->scratch_used;

    uint16_t *bucket = bucket_of(strings, string.bytes, string.size);
    for (uint16_t slot = *bucket; slot; slot = strings->entries[slot].next) {
        struct fxt_string_entry *entry = &strings->entries[slot];
        if (entry->size == string.size && memcmp(entry->bytes, string.bytes, string.size) == 0) {
            entry->last_record = strings->record;
            *is_new = false;
            return slot;
        }
    }

    char *copy = malloc(string.size);
    if (!copy)
        return ++strings->scratch_used;
    memcpy(copy, string.bytes, string.size);
    uint16_t slot = free_a_slot(strings);
    strings->entries[slot] = (struct fxt_string_entry){copy, strings->record, *bucket, string.size};
    *bucket = slot;
    return slot;
}
