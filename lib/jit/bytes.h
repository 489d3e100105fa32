/* Writes little-endian bytes, or only counts them, so that one routine both sizes and fills. */
#pragma once

#include <stdint.h>
#include <string.h>

struct usp_bytes {
    uint8_t *start; /* NULL to count */
    size_t size;
};

static inline void usp_patch(struct usp_bytes *out, size_t offset, const void *bytes, size_t size)
{
    if (out->start)
        memcpy(out->start + offset, bytes, size);
}

static inline void usp_put(struct usp_bytes *out, const void *bytes, size_t size)
{
    usp_patch(out, out->size, bytes, size);
    out->size += size;
}

static inline void usp_put_number(struct usp_bytes *out, uint64_t number, size_t width)
{
    usp_put(out, &number, width);
}

static inline void usp_put_byte(struct usp_bytes *out, uint8_t byte)
{
    usp_put(out, &byte, 1);
}

static inline void usp_put_string(struct usp_bytes *out, const char *text)
{
    usp_put(out, text, strlen(text) + 1);
}

/* Signed LEB128. Readers of the unsigned kind take it too, for numbers that are not negative. */
static inline void usp_put_leb(struct usp_bytes *out, int64_t number)
{
    for (; number < -64 || number > 63; number >>= 7)
        usp_put_byte(out, number | 0x80);
    usp_put_byte(out, number & 0x7f);
}

/* Zeros up to a multiple of 8. */
static inline void usp_align(struct usp_bytes *out)
{
    usp_put_number(out, 0, -out->size % 8);
}

/* A 32-bit length of all that is written between these two calls. */
static inline size_t usp_begin_length(struct usp_bytes *out)
{
    usp_put_number(out, 0, sizeof(uint32_t));
    return out->size;
}

static inline void usp_end_length(struct usp_bytes *out, size_t begun)
{
    uint32_t length = out->size - begun;
    usp_patch(out, begun - sizeof length, &length, sizeof length);
}
