/* As in CPython's Objects/lnotab_notes.txt and, from 3.11, its locations.md. */
#include "runtimes/cpython/lines.h"

static void append_units(GArray *lines, uint64_t count, uint32_t line)
{
    struct line_range *last =
        lines->len ? &g_array_index(lines, struct line_range, lines->len - 1) : NULL;
    uint64_t start = last ? last->units.end : 0;
    if (last && last->line == line)
        last->units.end += count;
    else if (count > 0)
        g_array_append_val(lines, ((struct line_range){{start, start + count}, line}));
}

/* A long step is split into several, which may be of an odd number of bytes. */
static void append_bytes(GArray *lines, uint64_t *total, uint8_t count, uint32_t line)
{
    uint64_t before = *total / CODE_UNIT;
    *total += count;
    append_units(lines, *total / CODE_UNIT - before, line);
}

/* Pairs: so many bytes on, the line changes by so much. The last line lasts to the end. */
static void decode_changes(GArray *lines, struct cursor bytes, bool is_cut, uint32_t line)
{
    for (uint64_t total = 0; bytes.left >= 2; line += (int8_t)cursor_u8(&bytes))
        append_bytes(lines, &total, cursor_u8(&bytes), line);
    if (!is_cut)
        append_units(lines, INT32_MAX, line);
}

/* Pairs: the next so many bytes are on a line that is so much further. */
static void decode_stretches(GArray *lines, struct cursor bytes, uint32_t line)
{
    for (uint64_t total = 0; bytes.left >= 2;) {
        uint8_t count = cursor_u8(&bytes);
        int8_t change = (int8_t)cursor_u8(&bytes);
        bool has_line = change != INT8_MIN;
        line += has_line ? change : 0;
        append_bytes(lines, &total, count, has_line ? line : 0);
    }
}

/* Six bits to a byte, lowest first, with the sign in the lowest of all. */
static int32_t signed_varint(struct cursor bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0; bytes.left && shift < 32; shift += 6) {
        uint8_t byte = cursor_u8(&bytes);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64))
            break;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* Only an entry's first byte has its top bit set. */
static void decode_locations(GArray *lines, struct cursor bytes, bool is_cut, uint32_t line)
{
    enum {
        ONE_LINE = 10, /* this form and the next two advance by 0, 1 and 2 */
        NO_COLUMNS = 13,
        LONG_FORM = 14,
        NO_LOCATION = 15,
    };
    while (is_cut && bytes.left) /* so that no entry is halved */
        is_cut = !(bytes.at[--bytes.left] & 128);
    while (bytes.left) {
        uint8_t first = cursor_u8(&bytes);
        if (!(first & 128))
            continue;
        unsigned form = first >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(bytes);
        else if (form >= ONE_LINE && form != NO_LOCATION)
            line += form - ONE_LINE;
        append_units(lines, (first & 7) + 1, form == NO_LOCATION ? 0 : line);
    }
}

GArray *cpython_decode_lines(unsigned minor, struct cursor table, bool is_cut, uint32_t first_line)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_range));
    if (minor < 10)
        decode_changes(lines, table, is_cut, first_line);
    else if (minor == 10)
        decode_stretches(lines, table, first_line);
    else
        decode_locations(lines, table, is_cut, first_line);
    return lines;
}
