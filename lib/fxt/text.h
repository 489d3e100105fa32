/* Cutting UTF-8 to a limit, so that a reader sees that it was cut. */
#pragma once

#include <string.h>

#define FXT_CUT_MARK "\xe2\x80\xa6"

/* Copies `size` bytes, or as many characters as fit in `limit` with a mark. Returns the size. */
static inline size_t fxt_copy_text(char *to, const char *text, size_t size, size_t limit)
{
    enum {
        MARK_SIZE = sizeof FXT_CUT_MARK - 1,
        MAX_CONTINUATION_BYTES = 3
    };
    if (size <= limit) {
        if (size > 0)
            memcpy(to, text, size);
        return size;
    }
    size_t kept = limit - MARK_SIZE;
    for (int i = 0; i < MAX_CONTINUATION_BYTES && (text[kept] & 0xc0) == 0x80; i++)
        kept--;
    memcpy(to, text, kept);
    memcpy(to + kept, FXT_CUT_MARK, MARK_SIZE);
    return kept + MARK_SIZE;
}
