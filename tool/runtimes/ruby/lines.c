/*
 * An iseq has an entry wherever the line or the events change, and an index that counts the entries
 * up to each word. The first counts are stored as they are, and the rest as a bit for each entry.
 */
#include "runtimes/ruby/lines.h"

#include "base/ranges.h"

enum {
    MAX_WORDS = 1 << 22,
    ENTRY_SIZE = 12, /* the line comes first */
    COUNTED_WORDS = 54,
    COUNTS_IN_WORD = 9,
    COUNT_BITS = 7,
    COUNTS_SIZE = COUNTED_WORDS / COUNTS_IN_WORD * WORD_SIZE,
    BLOCK_BITS = 512,
    BLOCK_HEADER = 16,
    BLOCK_SIZE = BLOCK_HEADER + BLOCK_BITS / CHAR_BIT,
};

struct line_range {
    struct range words;
    uint32_t line;
};

static size_t index_size(size_t words)
{
    if (words < COUNTED_WORDS)
        return (words + COUNTS_IN_WORD - 1) / COUNTS_IN_WORD * WORD_SIZE;
    return COUNTS_SIZE + (words - COUNTED_WORDS + BLOCK_BITS - 1) / BLOCK_BITS * BLOCK_SIZE;
}

static uint32_t count_at(const uint8_t *index, size_t word, uint32_t count_before)
{
    if (word < COUNTED_WORDS)
        return word_in(index, word / COUNTS_IN_WORD * WORD_SIZE) >>
                   (word % COUNTS_IN_WORD * COUNT_BITS) &
               ((1 << COUNT_BITS) - 1);
    size_t block = (word - COUNTED_WORDS) / BLOCK_BITS, bit = (word - COUNTED_WORDS) % BLOCK_BITS;
    const uint8_t *bits = index + COUNTS_SIZE + block * BLOCK_SIZE + BLOCK_HEADER;
    return count_before + (bits[bit / CHAR_BIT] >> (bit % CHAR_BIT) & 1);
}

GArray *ruby_lines_read(const struct process *process, const uint8_t *info, uint32_t words)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_range));
    size_t total = (uint32_t)word_in(info, LINES_COUNT);
    if (total == 0 || total > words || words > MAX_WORDS)
        return lines;
    g_autofree uint8_t *entries =
        process_copy(process, word_in(info, LINES_ENTRIES), total * ENTRY_SIZE);
    g_autofree uint8_t *index =
        total > 1 ? process_copy(process, word_in(info, LINES_INDEX), index_size(words)) : NULL;
    if (!entries || (total > 1 && !index))
        return lines;
    for (uint32_t word = 0, count = 1; word < words; word++) {
        count = index ? count_at(index, word, count) : 1;
        int32_t line;
        CURSOR_READ_AT(cursor_of(entries, total * ENTRY_SIZE), (count - UINT64_C(1)) * ENTRY_SIZE,
                       &line);
        struct line_range next = {{word, word + 1}, MAX(line, 0)};
        struct line_range *last =
            lines->len ? &g_array_index(lines, struct line_range, lines->len - 1) : NULL;
        if (last && last->line == next.line)
            last->words.end++;
        else
            g_array_append_val(lines, next);
    }
    return lines;
}

uint32_t ruby_line_of(GArray *lines, struct range words)
{
    const struct line_range *range = ranges_find(lines, words.start);
    return range && words.end <= range->words.end ? range->line : 0;
}
