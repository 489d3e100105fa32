/* The FXT reader, and `unspool cat`. What is read must survive being written and read again. */
#include "fuzz.h"
#include "records.h"
#include "views/cat.h"

static size_t copy_records(const uint8_t *bytes, size_t size, GByteArray *copy)
{
    usp_fxt_string unread = {(const char *)bytes, size};
    usp_fxt_reader *reader = usp_fxt_reader_new(take_bytes, &unread);
    usp_fxt_writer *writer = usp_fxt_writer_new(append_bytes, copy);
    size_t count = 0;
    for (const usp_fxt_record *record; (record = usp_fxt_read(reader));) {
        g_assert_cmpuint(usp_fxt_reader_offset(reader), <, size);
        count += usp_fxt_write(writer, record) == 0;
    }
    g_assert_true(!usp_fxt_reader_error(reader) == !usp_fxt_reader_problem(reader));
    g_assert_cmpint(usp_fxt_writer_free(writer), ==, 0);
    usp_fxt_reader_free(reader);
    return count;
}

void fuzz(const uint8_t *bytes, size_t size)
{
    g_autoptr(GByteArray) copy = g_byte_array_new();
    size_t count = copy_records(bytes, size, copy);
    g_assert_cmpuint(count_sound_records(copy), >=, count);

    g_autoptr(FxtFile) file = fxt_file_open(fuzz_file(bytes, size), NULL);
    if (file)
        cat_print(file, count % 2 ? CAT_JSON : CAT_TEXT, fuzz_nowhere());
}
