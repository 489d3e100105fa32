/* Strings and arrays, as they were at a sample or as they are now. */
#pragma once

#include "base/cursor.h"
#include "code/sampled_memory.h"
#include "runtimes/ruby/layout.h"

struct ruby_heap {
    const struct ruby_layout *layout;
    const struct process *process;
    struct sampled_memory *sample; /* NULL for the present */
};

static inline uint64_t word_in(const uint8_t *structure, size_t offset)
{
    uint64_t word;
    memcpy(&word, structure + offset, sizeof word);
    return word;
}

bool ruby_read(const struct ruby_heap *heap, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t ruby_word(const struct ruby_heap *heap, uint64_t address);

/* Reads an object's first SLOT_SIZE bytes and returns its type: 0 if the value is no object. */
unsigned ruby_object(const struct ruby_heap *heap, uint64_t value, uint8_t *slot);

/* Valid UTF-8, or NULL. What it was read from is added to the fingerprints of `code`, if given. */
char *ruby_string(const struct ruby_heap *heap, uint64_t value, struct code *code);

/* 0 unless it is an array that long. */
uint64_t ruby_element(const struct ruby_heap *heap, uint64_t array, uint64_t index);
