/*
 * What a writer remembers of the string table in its file. When the slots or the room for their
 * text run out, it starts again from the first slot. That happens only between records, so a
 * record never loses a string that it has already referred to.
 *
 * Only short strings are remembered. The others pass through a few scratch slots.
 */
#pragma once

#include "fxt/format.h"

enum {
    FXT_STRING_BUCKETS = 8192,
    FXT_STRING_TEXT_SIZE = 1 << 20,
};

struct fxt_string_entry {
    uint32_t start;
    uint16_t size;
    uint16_t next; /* the slot that follows in its bucket, or 0 */
};

/* Starts out zeroed. */
struct fxt_strings {
    uint32_t text_used;
    uint16_t slots_used, scratch_used;
    uint16_t buckets[FXT_STRING_BUCKETS];
    struct fxt_string_entry entries[FXT_STRING_SLOTS];
    char text[FXT_STRING_TEXT_SIZE];
};

void usp_fxt_strings_clear(struct fxt_strings *strings);

/* Makes room for all the strings of one record. */
void usp_fxt_strings_next_record(struct fxt_strings *strings);

/* The slot for a string that is not empty. Sets `is_new` if the caller has to define it. */
uint16_t usp_fxt_strings_slot(struct fxt_strings *strings, usp_fxt_string string, bool *is_new);
