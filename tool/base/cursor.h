/*
 * The one way to read bytes that came from a file or another process. A read past the end gives
 * zeros or NULL and is remembered, so a parser reads all its fields and asks once.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool has_failed;
};

#define NO_BYTES ((struct cursor){.has_failed = true})

static inline struct cursor cursor_of(const void *bytes, size_t size)
{
    return (struct cursor){bytes, bytes ? size : 0, !bytes && size};
}

/* Also for a parser that has found the bytes to be wrong. */
static inline void cursor_fail(struct cursor *cursor)
{
    cursor->has_failed = true;
    cursor->left = 0;
}

/* The bytes have any alignment. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left)
        cursor_fail(cursor);
    if (cursor->has_failed || !cursor->at)
        return NULL;
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

/* A cursor for the next bytes alone. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_take(cursor, size);
    return (struct cursor){bytes, bytes ? size : 0, cursor->has_failed};
}

/* Another, that many bytes further on. */
static inline struct cursor cursor_after(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

/* A part at an offset, as a header gives it. */
static inline struct cursor cursor_part(struct cursor cursor, uint64_t offset, uint64_t size)
{
    cursor_take(&cursor, offset);
    return cursor_split(&cursor, size);
}

static inline bool cursor_copy(struct cursor *cursor, void *to, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(to, bytes, size);
    else
        memset(to, 0, size);
    return !cursor->has_failed;
}

#define CURSOR_READ(cursor, object) cursor_copy(cursor, object, sizeof *(object))

static inline bool cursor_copy_at(struct cursor cursor, uint64_t offset, void *to, size_t size)
{
    cursor_take(&cursor, offset);
    return cursor_copy(&cursor, to, size);
}

#define CURSOR_READ_AT(cursor, offset, object) \
    cursor_copy_at(cursor, offset, object, sizeof *(object))

/* The next byte, or -1. */
static inline int cursor_peek(const struct cursor *cursor)
{
    return cursor->left ? *cursor->at : -1;
}

/* Little-endian numbers of up to eight bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t width)
{
    uint64_t value = 0;
    if (width > sizeof value)
        cursor_fail(cursor);
    else
        cursor_copy(cursor, &value, width);
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t width)
{
    uint64_t sign = width - 1 < sizeof sign ? UINT64_C(1) << (width * CHAR_BIT - 1) : 0;
    return (int64_t)((cursor_unsigned(cursor, width) ^ sign) - sign);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return cursor_unsigned(cursor, sizeof(uint8_t));
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return cursor_unsigned(cursor, sizeof(uint16_t));
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return cursor_unsigned(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, sizeof(uint64_t));
}

enum {
    MAX_VARINT = 10 /* bytes */
};

/* ULEB128, which is also the varint of Protocol Buffers. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Those give a signed number with its sign in the lowest bit. */
static inline int64_t unzigzag(uint64_t bits)
{
    return (int64_t)((bits >> 1) ^ -(bits & 1));
}

/* NULL unless it is terminated. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    return cursor_take(cursor, length + 1);
}

static inline const char *cursor_string_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor_string(&cursor);
}
