/* Reads a file whose offsets and sizes cannot be trusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Copies `size` bytes from `offset`, which need not be aligned. False if they are not all there. */
static inline bool bytes_read(GBytes *bytes, uint64_t offset, void *to, size_t size)
{
    const void *from = g_bytes_get_region(bytes, size, offset, 1);
    if (from)
        memcpy(to, from, size);
    return from;
}

/* NULL if the part is not all there. */
static inline GBytes *bytes_part(GBytes *bytes, uint64_t offset, uint64_t size)
{
    gsize whole = g_bytes_get_size(bytes);
    return offset <= whole && size <= whole - offset ? g_bytes_new_from_bytes(bytes, offset, size)
                                                     : NULL;
}
