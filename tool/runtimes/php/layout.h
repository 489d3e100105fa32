/* Where PHP keeps what is read. It has no description of itself, so these are from its headers. */
#pragma once

#include "code/source.h"

/* The same in every release of PHP 8. */
enum {
    /* zend_execute_data */
    FRAME_OPLINE = 0,
    FRAME_FUNCTION = 24,
    FRAME_THIS = 32,
    FRAME_CALL_INFO = 40,
    FRAME_PREVIOUS = 48,
    FRAME_SIZE = 56,
    CALL_IS_TOP = 1 << 17, /* made from C, so that a return leaves execute_ex() */
    CALL_IS_GENERATOR = 1 << 24,

    /* zend_function */
    FUNCTION_TYPE = 0,
    FUNCTION_FLAGS = 4,
    FUNCTION_NAME = 8,
    FUNCTION_CLASS = 16,
    FUNCTION_HEAD = 24,
    MAX_FUNCTION_SIZE = 256,
    TYPE_INTERNAL = 1,
    TYPE_USER = 2,
    TYPE_EVAL = 4,
    FUNCTION_IS_TRAMPOLINE = 1 << 18,

    CLASS_NAME = 8,

    STRING_TYPE = 4,
    STRING_LENGTH = 16,
    STRING_TEXT = 24,
    TYPE_MASK = 15,
    TYPE_STRING = 6,

    OPLINE_LINE = 24,
    OPLINE_SIZE = 32,
};

struct php_layout {
    int version;
    uint16_t current_frame; /* in executor_globals */
    uint16_t handler;       /* of an internal function */
    uint16_t opline_count, oplines;
    uint16_t file; /* which the first and the last line follow */
    uint16_t generator_frame, generator_delegate, generator_placeholder;
};

static inline size_t php_function_size(const struct php_layout *layout)
{
    return layout->file + WORD_SIZE + 2 * sizeof(uint32_t);
}

static inline uint64_t php_word(const uint8_t *structure, size_t offset)
{
    uint64_t word;
    memcpy(&word, structure + offset, sizeof word);
    return word;
}

/* NULL, after a notice, unless the source's library is a version that is read. */
const struct php_layout *php_layout_find(struct source *source);
