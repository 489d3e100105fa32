#include "fxt/strings.h"

enum {
    MAX_PER_RECORD = 2 + 2 * USP_FXT_MAX_ARGS,
    FIRST_SLOT = 1 + MAX_PER_RECORD, /* those below it are for scratch */
    MAX_REMEMBERED_SIZE = 1024,
};

void usp_fxt_strings_clear(struct fxt_strings *strings)
{
    memset(strings->buckets, 0, sizeof strings->buckets);
    strings->slots_used = 0;
    strings->text_used = 0;
}

void usp_fxt_strings_next_record(struct fxt_strings *strings)
{
    strings->scratch_used = 0;
    if (FIRST_SLOT + strings->slots_used + MAX_PER_RECORD > FXT_STRING_SLOTS ||
        strings->text_used + MAX_PER_RECORD * MAX_REMEMBERED_SIZE > FXT_STRING_TEXT_SIZE)
        usp_fxt_strings_clear(strings);
}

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

uint16_t usp_fxt_strings_slot(struct fxt_strings *strings, usp_fxt_string string, bool *is_new)
{
    *is_new = true;
    if (string.size > MAX_REMEMBERED_SIZE)
        return ++strings->scratch_used;

    uint16_t *bucket = bucket_of(strings, string.bytes, string.size);
    for (uint16_t slot = *bucket; slot; slot = strings->entries[slot].next) {
        const struct fxt_string_entry *entry = &strings->entries[slot];
        if (entry->size == string.size &&
            memcmp(strings->text + entry->start, string.bytes, string.size) == 0) {
            *is_new = false;
            return slot;
        }
    }

    uint16_t slot = FIRST_SLOT + strings->slots_used++;
    strings->entries[slot] = (struct fxt_string_entry){strings->text_used, string.size, *bucket};
    memcpy(strings->text + strings->text_used, string.bytes, string.size);
    strings->text_used += string.size;
    *bucket = slot;
    return slot;
}
