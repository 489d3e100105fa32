/* Where one build of CPython keeps the fields that lead from its runtime to a function's name. */
#pragma once

#include "code/source.h"

/* Offsets in bytes, each within the structure that its name starts with. */
struct cpython_layout {
    uint8_t minor;
    uint16_t runtime_interpreters;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t thread_next, thread_id;
    /* The way to the thread state that holds the GIL. 0 where a thread's own key leads there. */
    uint16_t thread_interpreter, interpreter_runtime, runtime_running;
    uint16_t thread_current; /* a _PyCFrame if `has_cframes`, and otherwise a frame */
    uint16_t cframe_current, cframe_previous;
    uint16_t frame_previous, frame_code, frame_instruction, frame_locals;
    uint16_t frame_owner; /* in a frame object, its generator */
    uint16_t
        frame_depth; /* in 3.10: of its stack of values, and negative while the loop has that */
    uint16_t frame_is_entry; /* 0 where a frame on the C stack marks each entry instead */
    uint16_t code_file, code_name, code_lines, code_first_line, code_flags, code_first_traceable;
    uint16_t code_instructions; /* with frame objects, only the end of what is read */
    /* Where each thread has its own copy of the instructions: which one, and the array of them. */
    uint16_t frame_copy, code_copies;
    uint16_t object_type, object_size;
    uint16_t type_name, type_flags, type_shared_keys;
    uint16_t bytes_data;
    uint16_t string_length, string_state, string_ascii_data, string_compact_data;
    uint8_t string_form_shift; /* within the byte at `string_state` */
    bool has_cframes;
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

/* Of a string's form. */
enum {
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 3,
    STRING_IS_ASCII = 1 << 4,
};

/* Since 3.14, a frame sets this bit in a reference that it does not count. */
enum {
    REFERENCE_TAG = 1
};

/* Enough to copy the frames of each version's usual build, ending with NULL. */
extern const struct cpython_layout *const cpython_usual_layouts[];

/* Up to 3.10 a frame is an object, has a call of the loop to itself, and counts instructions. */
static inline bool cpython_has_frame_objects(const struct cpython_layout *at)
{
    return at->minor < 11;
}

static inline bool cpython_may_have_jit(const struct cpython_layout *at)
{
    return at->minor >= 13;
}

/* How much later than usual every object's fields come. Not 0 in a free-threaded build. */
static inline uint16_t cpython_extra_header(const struct cpython_layout *at)
{
    return at->object_type - sizeof(uint64_t);
}

static inline uint64_t cpython_untagged(uint64_t reference)
{
    return reference & ~(uint64_t)REFERENCE_TAG;
}

static inline uint8_t cpython_string_form(const struct cpython_layout *at, const uint8_t *string)
{
    return string[at->string_state] >> at->string_form_shift;
}

/* The bytes of a frame that hold all that is read of it. */
static inline size_t cpython_frame_size(const struct cpython_layout *at)
{
    size_t last_word =
        MAX(MAX(at->frame_instruction, at->frame_copy), MAX(at->frame_previous, at->frame_code));
    size_t owner_size = cpython_has_frame_objects(at) ? sizeof(uint64_t) : 1;
    return MAX(last_word + sizeof(uint64_t), at->frame_owner + owner_size);
}

/* For the interpreter in the source's library. False, with a notice, if it cannot be read. */
bool cpython_layout_find(struct source *source, struct cpython_layout *layout);

static inline uint64_t word_at(const uint8_t *structure, size_t offset)
{
    uint64_t word;
    memcpy(&word, structure + offset, sizeof word);
    return word;
}
