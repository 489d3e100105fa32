/* Where one build of CPython keeps the fields that lead from its runtime to a function's name. */
#pragma once

#include "code/source.h"

/* Offsets in bytes, each within the structure that its name starts with. */
struct cpython_layout {
    uint16_t runtime_interpreters;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t thread_next, thread_id;
    /* The way to the thread state that holds the GIL. 0 where a thread's own key leads there. */
    uint16_t thread_interpreter, interpreter_runtime, runtime_running;
    uint16_t thread_current; /* a _PyCFrame if `has_cframes`, and otherwise a frame */
    uint16_t cframe_current, cframe_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t frame_is_entry; /* 0 where a frame on the C stack marks each entry instead */
    uint16_t code_file, code_name, code_lines, code_first_line, code_flags, code_instructions;
    uint16_t object_type, object_size;
    uint16_t type_name, type_flags, type_shared_keys;
    uint16_t bytes_data;
    uint16_t string_length, string_state, string_ascii_data, string_compact_data;
    bool has_cframes;
    enum {
        VALUES_BEHIND_POINTER,
        VALUES_IN_PLACE_OF_DICT,
        VALUES_INLINE,
    } own_values; /* where an object that has no __dict__ yet keeps its attributes */
};

/* No offset within a frame, or a thread state or an object, reaches this far, less a word. */
enum {
    CPYTHON_MAX_FRAME_HEADER = 128,
    CPYTHON_MAX_OBJECT_HEADER = 256,
};

/* Of _PyInterpreterFrame's `owner`. */
enum {
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_C_STACK = 3,
};

/* Of PyASCIIObject's `state`. */
enum {
    STRING_WIDTH_SHIFT = 2,
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
};

/* Those of the usual builds of each version, ending with NULL. */
extern const struct cpython_layout *const cpython_usual_layouts[];

/* The bytes of a frame that hold all that is read of it. */
static inline size_t cpython_frame_size(const struct cpython_layout *at)
{
    size_t last_word = MAX(at->frame_instruction, MAX(at->frame_previous, at->frame_code));
    return MAX(last_word + sizeof(uint64_t), at->frame_owner + 1u);
}

/* For the interpreter in the source's library. False, with a notice, if it cannot be read. */
bool cpython_layout_find(struct source *source, struct cpython_layout *layout);

static inline uint64_t word_at(const uint8_t *structure, size_t offset)
{
    uint64_t word;
    memcpy(&word, structure + offset, sizeof word);
    return word;
}
