/* Where one build of CPython keeps the fields that lead from its runtime to a function's name. */
#pragma once

#include "code/source.h"

/* Offsets in bytes, each within the structure that its name starts with. */
struct cpython_layout {
    uint16_t runtime_interpreters;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t thread_next;
    uint16_t thread_current; /* a _PyCFrame if `has_cframes`, and otherwise a frame */
    uint16_t cframe_current, cframe_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t frame_is_entry; /* 0 where a frame on the C stack marks each entry instead */
    uint16_t code_file, code_name, code_lines, code_first_line, code_instructions;
    uint16_t object_type, object_size;
    uint16_t type_name, type_flags;
    uint16_t bytes_data;
    uint16_t string_length, string_state, string_ascii_data, string_compact_data;
    bool has_cframes;
};

/* No offset within a frame or an object reaches this far, less a word. */
enum {
    CPYTHON_MAX_FRAME_HEADER = 128,
    CPYTHON_MAX_OBJECT_HEADER = 256,
};

/* For the interpreter in the source's library. False, with a notice, if it cannot be read. */
bool cpython_layout_find(struct source *source, struct cpython_layout *layout);

static inline uint64_t word_at(const uint8_t *structure, size_t offset)
{
    uint64_t word;
    memcpy(&word, structure + offset, sizeof word);
    return word;
}
