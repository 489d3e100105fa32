/*
 * The program runs on while this reads, and the frame may be gone. So an object counts as the
 * thread's only if its _native_id says so, and a name only if it is the same when read again.
 *
 * Attributes are laid out as in CPython's pycore_dict.h and pycore_object.h, of which its table of
 * offsets says too little.
 */
#include "runtimes/cpython/thread_names.h"

#include "base/cursor.h"

enum {
    MAX_ATTRIBUTES = 256,
    MAX_CHARACTERS = 256,
    USUAL_TYPE_OFFSET = 8, /* a free-threaded build has another, and other objects altogether */
    OBJECT_SIZE = 16,
    FRAME_LOCALS = 72,
    INTEGER_DIGITS = 24,
    TYPE_HAS_INLINE_VALUES = 1 << 2,
    TYPE_HAS_MANAGED_DICT = 1 << 4,
    TYPE_IS_STRING = 1 << 28,
    OBJECT_DICT = -24,
    OBJECT_VALUES = -32, /* in 3.11 */
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    VALUES_ARE_VALID = 3, /* since 3.13, a byte of the word before them */
    KEYS_ARE_GENERAL = 0,
};

/* The start of a PyDictKeysObject. Its indices follow, and then its entries. */
struct keys {
    uint64_t references;
    uint8_t size_bits, index_bytes_bits, kind;
    uint32_t version;
    uint64_t usable, count;
};

struct entry {
    uint64_t key, value;
};

struct reader {
    const struct cpython_layout *at;
    struct process thread;
};

struct attributes {
    uint64_t keys;
    uint64_t values; /* 0 if they are in the keys' entries */
};

static uint64_t read_word(const struct reader *reader, uint64_t address)
{
    uint64_t word;
    return PROCESS_READ(&reader->thread, address, &word) ? word : 0;
}

static char *read_string(const struct reader *reader, uint64_t string)
{
    const struct cpython_layout *at = reader->at;
    uint8_t header[CPYTHON_MAX_OBJECT_HEADER], bytes[MAX_CHARACTERS * sizeof(gunichar)];
    if (!process_read_all(&reader->thread, string, header, at->string_ascii_data))
        return NULL;
    uint8_t state = header[at->string_state];
    size_t width = state >> STRING_WIDTH_SHIFT & STRING_WIDTH_MASK;
    uint64_t length = word_at(header, at->string_length);
    uint64_t data = state & STRING_IS_ASCII ? at->string_ascii_data : at->string_compact_data;
    if (!(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) || length == 0 ||
        length > MAX_CHARACTERS ||
        !(read_word(reader, word_at(header, at->object_type) + at->type_flags) & TYPE_IS_STRING) ||
        !process_read_all(&reader->thread, string + data, bytes, length * width))
        return NULL;
    GString *text = g_string_sized_new(length);
    for (struct cursor characters = cursor_of(bytes, length * width); characters.left;)
        g_string_append_unichar(text, cursor_unsigned(&characters, width));
    return g_string_free(text, FALSE);
}

/* The values that an object keeps until somebody needs its __dict__, or 0. */
static uint64_t find_own_values(const struct reader *reader, uint64_t object, uint64_t type_flags)
{
    if (reader->at->own_values == VALUES_BEHIND_POINTER)
        return read_word(reader, object + OBJECT_VALUES);
    if (reader->at->own_values == VALUES_IN_PLACE_OF_DICT) {
        uint64_t tagged = read_word(reader, object + OBJECT_DICT);
        return tagged & 1 ? tagged + 1 : 0;
    }
    uint8_t is_valid;
    return type_flags & TYPE_HAS_INLINE_VALUES &&
                   PROCESS_READ(&reader->thread, object + OBJECT_SIZE + VALUES_ARE_VALID,
                                &is_valid) &&
                   is_valid
               ? object + OBJECT_SIZE
               : 0;
}

static struct attributes find_attributes(const struct reader *reader, uint64_t object)
{
    const struct cpython_layout *at = reader->at;
    uint64_t type = read_word(reader, object + at->object_type);
    uint64_t flags = read_word(reader, type + at->type_flags);
    if (!(flags & TYPE_HAS_MANAGED_DICT))
        return (struct attributes){0};
    struct attributes found = {read_word(reader, type + at->type_shared_keys),
                               find_own_values(reader, object, flags)};
    if (!found.values) {
        uint64_t dict = read_word(reader, object + OBJECT_DICT);
        found = (struct attributes){read_word(reader, dict + DICT_KEYS),
                                    read_word(reader, dict + DICT_VALUES)};
    }
    if (found.values && at->own_values == VALUES_INLINE)
        found.values += WORD_SIZE;
    return found;
}

/* 0 if it has none. */
static uint64_t read_attribute(const struct reader *reader, uint64_t object, const char *name)
{
    struct attributes attributes = find_attributes(reader, object);
    struct keys keys;
    struct entry entries[MAX_ATTRIBUTES];
    if (!PROCESS_READ(&reader->thread, attributes.keys, &keys) || keys.kind == KEYS_ARE_GENERAL ||
        keys.index_bytes_bits >= 32)
        return 0;
    size_t count = MIN(keys.count, MAX_ATTRIBUTES);
    uint64_t first = attributes.keys + sizeof keys + (UINT64_C(1) << keys.index_bytes_bits);
    if (!process_read_all(&reader->thread, first, entries, count * sizeof *entries))
        return 0;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *key = read_string(reader, entries[i].key);
        if (g_strcmp0(key, name) == 0)
            return attributes.values ? read_word(reader, attributes.values + i * WORD_SIZE)
                                     : entries[i].value;
    }
    return 0;
}

static char *read_name(const struct reader *reader, uint64_t object)
{
    return read_string(reader, read_attribute(reader, object, "_name"));
}

char *cpython_thread_name(const struct cpython_layout *layout, struct process thread,
                          uint64_t frame)
{
    const struct reader reader = {layout, thread};
    if (layout->object_type != USUAL_TYPE_OFFSET)
        return NULL;
    uint64_t object = read_word(&reader, frame + FRAME_LOCALS);
    g_autofree char *name = read_name(&reader, object);
    /* An id fits in an integer's first digit. */
    uint32_t id;
    if (!name ||
        !PROCESS_READ(&thread, read_attribute(&reader, object, "_native_id") + INTEGER_DIGITS,
                      &id) ||
        id == 0 || id != (uint32_t)process_inner_tid(&thread))
        return NULL;
    g_autofree char *again = read_name(&reader, object);
    return g_strcmp0(name, again) == 0 ? g_steal_pointer(&name) : NULL;
}
