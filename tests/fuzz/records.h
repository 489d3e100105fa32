/* FXT in memory, for the targets that check what they have written. */
#pragma once

#include <glib.h>
#include <unspool/fxt.h>

static inline int append_bytes(void *array, const void *bytes, size_t size)
{
    g_byte_array_append(array, bytes, size);
    return 0;
}

static inline ptrdiff_t take_bytes(void *context, void *buffer, size_t size)
{
    usp_fxt_string *unread = context;
    size = MIN(size, unread->size);
    memcpy(buffer, unread->bytes, size);
    *unread = (usp_fxt_string){unread->bytes + size, unread->size - size};
    return (ptrdiff_t)size;
}

/* Fails unless all of the file can be read. */
static inline size_t count_sound_records(const GByteArray *file)
{
    usp_fxt_string unread = {(const char *)file->data, file->len};
    usp_fxt_reader *reader = usp_fxt_reader_new(take_bytes, &unread);
    size_t count = 0;
    while (usp_fxt_read(reader))
        count++;
    g_assert_cmpstr(usp_fxt_reader_problem(reader), ==, NULL);
    usp_fxt_reader_free(reader);
    return count;
}
