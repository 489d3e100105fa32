/* The objects of V8's heap. A reference to one is its address plus 1, or plus 3 if it is weak. */
#pragma once

#include "base/cursor.h"
#include "runtimes/v8/layout.h"

enum {
    V8_OBJECT_BYTES = 128,
    V8_ARRAY_START = 16,
    V8_MAX_TABLE = 64 << 20,
};

struct v8_reader {
    const struct process *process;
    struct v8_layout layout;
    struct {
        uint64_t map;
        int32_t type;
    } types[61]; /* by a remainder of the map's address */
};

/* The start of one. The fields of one that is V8_UNREADABLE are all zero. */
struct v8_object {
    uint64_t address;
    int32_t type;
    uint8_t bytes[V8_OBJECT_BYTES];
};

static inline bool v8_is_reference(uint64_t word)
{
    return (word & 1) && word > PAGE_BYTES && word >> 48 == 0;
}

/* Whether it could be the plain address of a structure. */
static inline bool v8_is_pointer(uint64_t word)
{
    return word % WORD_SIZE == 0 && v8_is_reference(word + 1);
}

static inline uint64_t v8_address(uint64_t reference)
{
    return reference & ~UINT64_C(3);
}

static inline int32_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline uint64_t v8_field(const struct v8_object *object, int32_t offset)
{
    uint64_t word;
    CURSOR_READ_AT(cursor_of(object->bytes, sizeof object->bytes), offset, &word);
    return word;
}

/* Of an array, in elements. */
static inline uint32_t v8_length(const struct v8_object *array)
{
    return v8_integer(v8_field(array, WORD_SIZE));
}

/* The type of the objects that have this map, or V8_UNREADABLE if it is no map. */
int32_t v8_type(struct v8_reader *reader, uint64_t map);

struct v8_object v8_object(struct v8_reader *reader, uint64_t reference);

/* The object that a field refers to. */
static inline struct v8_object v8_follow(struct v8_reader *reader, const struct v8_object *object,
                                         int32_t offset)
{
    return v8_object(reader, v8_field(object, offset));
}

/* Any word of the process, or 0. */
uint64_t v8_word(const struct v8_reader *reader, uint64_t address);

/* What an array holds, each element being that wide. It is empty if that cannot be read. */
GBytes *v8_elements(const struct v8_reader *reader, const struct v8_object *array, size_t width);

static inline struct cursor v8_cursor(GBytes *bytes)
{
    return cursor_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* An element of an array of words, or 0. */
static inline uint64_t v8_element(GBytes *elements, uint32_t index)
{
    uint64_t word;
    CURSOR_READ_AT(v8_cursor(elements), (uint64_t)index * WORD_SIZE, &word);
    return word;
}

/* Characters that lie together, in Latin-1 or UTF-16. */
struct v8_characters {
    uint64_t address;
    uint32_t length, width;
};

/* False unless it is a string in one piece. */
bool v8_characters(struct v8_reader *reader, uint64_t string, struct v8_characters *characters);

/* The start of a string as UTF-8, or NULL if it is no string. */
char *v8_text(struct v8_reader *reader, uint64_t string);
