/*
 * What a writer remembers of the string table in its file. When the table is full, slots are
 * reused in rotation, but never one that the record being written has already referred to.
 *
 * Only short strings are remembered, which bounds the memory. The others pass through a few
 * scratch slots, enough for all the strings of one record.
 */
#pragma once

#include "fxt/format.h"

enum {
    FXT_SCRATCH_SLOTS = 2 + 2 * USP_FXT_MAX_ARGS,
    FXT_STRING_BUCKETS = 8192,
};

struct fxt_string_entry {
    char *bytes;
    uint32_t last_record;
    uint16_t next; /* the slot that follows in its bucket, or 0 */
    uint8_t size;
};

/* Starts out zeroed. */
struct fxt_strings {
    uint32_t record;
    uint16_t scratch_used;
    uint16_t rotation;
    uint16_t buckets[FXT_STRING_BUCKETS];
    struct fxt_string_entry entries[FXT_STRING_SLOTS];
};

/* Forgets every string, and frees them. */
void usp_fxt_strings_clear(struct fxt_strings *strings);

static inline void fxt_strings_next_record(struct fxt_strings *strings)
{
    strings->record++;
    strings->scratch_used = 0;
}

/* The slot for a string that is not empty. Sets `is_new` if the caller has to define it. */
uint16_t usp_fxt_strings_slot(struct fxt_strings *strings, usp_fxt_string string, bool *is_new);
