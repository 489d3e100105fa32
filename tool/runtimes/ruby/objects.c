#include "runtimes/ruby/objects.h"

enum {
    STRING_LENGTH_SHIFT = 14,
    STRING_LENGTH_MASK = 0x1f,
    ARRAY_LENGTH_SHIFT = 15,
};

bool ruby_read(const struct ruby_heap *heap, uint64_t address, void *bytes, size_t size)
{
    return heap->sample ? sampled_read(heap->sample, address, bytes, size)
                        : process_read_all(heap->process, address, bytes, size);
}

uint64_t ruby_word(const struct ruby_heap *heap, uint64_t address)
{
    uint64_t word;
    return ruby_read(heap, address, &word, sizeof word) ? word : 0;
}

unsigned ruby_object(const struct ruby_heap *heap, uint64_t value, uint8_t *slot)
{
    bool is_pointer = value >= PAGE_BYTES && value % WORD_SIZE == 0;
    return is_pointer && ruby_read(heap, value, slot, SLOT_SIZE) ? slot[0] & TYPE_MASK : 0;
}

char *ruby_string(const struct ruby_heap *heap, uint64_t value, struct code *code)
{
    uint8_t slot[SLOT_SIZE];
    if (ruby_object(heap, value, slot) != TYPE_STRING)
        return NULL;
    uint64_t flags = word_in(slot, 0), length = word_in(slot, STRING_LENGTH);
    uint64_t data = value + heap->layout->string_embedded;
    if (flags & STRING_IS_APART)
        data = word_in(slot, STRING_POINTER);
    else if (heap->layout->has_length_in_flags)
        length = flags >> STRING_LENGTH_SHIFT & STRING_LENGTH_MASK;

    char text[MAX_FINGERPRINT_PART];
    length = MIN(length, sizeof text);
    if (!(heap->sample ? sampled_read_constant(heap->sample, data, text, length)
                       : ruby_read(heap, data, text, length)))
        return NULL;
    if (code) {
        size_t size = flags & STRING_IS_APART || heap->layout->has_length_in_flags ? 2 : 1;
        code_add_fingerprint(code, value + STRING_LENGTH, slot + STRING_LENGTH, size * WORD_SIZE);
    }
    if (code && length > 0 && !(heap->sample && sampled_is_in_file(heap->sample, data, length)))
        code_add_fingerprint(code, data, text, length);
    return g_utf8_make_valid(text, (gssize)length);
}

uint64_t ruby_element(const struct ruby_heap *heap, uint64_t array, uint64_t index)
{
    uint8_t slot[SLOT_SIZE];
    if (ruby_object(heap, array, slot) != TYPE_ARRAY)
        return 0;
    uint64_t flags = word_in(slot, 0);
    bool is_embedded = flags & ARRAY_IS_EMBEDDED;
    uint64_t length = is_embedded ? flags >> ARRAY_LENGTH_SHIFT & heap->layout->array_length_mask
                                  : word_in(slot, ARRAY_LENGTH);
    uint64_t elements = is_embedded ? array + ARRAY_EMBEDDED : word_in(slot, ARRAY_POINTER);
    return index < length ? ruby_word(heap, elements + index * WORD_SIZE) : 0;
}
