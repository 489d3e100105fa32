/*
 * Attributes are laid out as in CPython's pycore_dict.h and pycore_object.h, of which its table of
 * offsets says too little.
 */
#include "runtimes/cpython/objects.h"

#include "base/cursor.h"

enum {
    MAX_KEYS = 1 << 16,
    MAX_CHARACTERS = 256,
    OBJECT_SIZE = 16,
    TYPE_DICT_OFFSET = 288,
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

struct attributes {
    uint64_t keys;
    uint64_t values; /* 0 if they are in the keys' entries */
};

static bool read_bytes(const struct cpython_objects *objects, uint64_t address, void *bytes,
                       size_t size)
{
    return objects->cache ? steady_peek(objects->cache, address, bytes, size)
                          : process_read_all(&objects->process, address, bytes, size);
}

uint64_t cpython_word(const struct cpython_objects *objects, uint64_t address)
{
    uint64_t word;
    return read_bytes(objects, address, &word, sizeof word) ? word : 0;
}

char *cpython_string(const struct cpython_objects *objects, uint64_t string)
{
    const struct cpython_layout *at = objects->at;
    uint8_t header[CPYTHON_MAX_OBJECT_HEADER], bytes[MAX_CHARACTERS * sizeof(gunichar)];
    if (!read_bytes(objects, string, header, at->string_ascii_data))
        return NULL;
    uint8_t state = header[at->string_state];
    size_t width = state >> STRING_WIDTH_SHIFT & STRING_WIDTH_MASK;
    uint64_t length = word_at(header, at->string_length);
    uint64_t data = state & STRING_IS_ASCII ? at->string_ascii_data : at->string_compact_data;
    if (!(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) || length == 0 ||
        length > MAX_CHARACTERS ||
        !(cpython_word(objects, word_at(header, at->object_type) + at->type_flags) &
          TYPE_IS_STRING) ||
        !read_bytes(objects, string + data, bytes, length * width))
        return NULL;
    GString *text = g_string_sized_new(length);
    for (struct cursor characters = cursor_of(bytes, length * width); characters.left;)
        g_string_append_unichar(text, cursor_unsigned(&characters, width));
    return g_string_free(text, FALSE);
}

/* The values that an object keeps until somebody needs its __dict__, or 0. */
static uint64_t find_own_values(const struct cpython_objects *objects, uint64_t object,
                                uint64_t type_flags)
{
    if (objects->at->own_values == VALUES_BEHIND_POINTER)
        return cpython_word(objects, object + OBJECT_VALUES);
    if (objects->at->own_values == VALUES_IN_PLACE_OF_DICT) {
        uint64_t tagged = cpython_word(objects, object + OBJECT_DICT);
        return tagged & 1 ? tagged + 1 : 0;
    }
    uint8_t is_valid;
    return type_flags & TYPE_HAS_INLINE_VALUES &&
                   read_bytes(objects, object + OBJECT_SIZE + VALUES_ARE_VALID, &is_valid,
                              sizeof is_valid) &&
                   is_valid
               ? object + OBJECT_SIZE
               : 0;
}

static struct attributes find_attributes(const struct cpython_objects *objects, uint64_t object)
{
    const struct cpython_layout *at = objects->at;
    uint64_t type = cpython_word(objects, object + at->object_type);
    uint64_t flags = cpython_word(objects, type + at->type_flags);
    bool is_managed = flags & TYPE_HAS_MANAGED_DICT;
    uint64_t dict_offset =
        is_managed ? (uint64_t)OBJECT_DICT : cpython_word(objects, type + TYPE_DICT_OFFSET);
    if (!dict_offset)
        return (struct attributes){0};
    struct attributes found = {cpython_word(objects, type + at->type_shared_keys),
                               is_managed ? find_own_values(objects, object, flags) : 0};
    if (!found.values) {
        uint64_t dict = cpython_word(objects, object + dict_offset);
        found = (struct attributes){cpython_word(objects, dict + DICT_KEYS),
                                    cpython_word(objects, dict + DICT_VALUES)};
    }
    if (found.values && at->own_values == VALUES_INLINE)
        found.values += WORD_SIZE;
    return found;
}

static uint64_t find_slot(const struct cpython_objects *objects, struct attributes table,
                          const char *name)
{
    struct keys keys;
    if (!read_bytes(objects, table.keys, &keys, sizeof keys) || keys.index_bytes_bits >= 32)
        return 0;
    /* An entry is a key and a value, after a hash if the keys need not be strings. */
    uint64_t size = (keys.kind == KEYS_ARE_GENERAL ? 3 : 2) * sizeof(uint64_t);
    uint64_t end = table.keys + sizeof keys + (UINT64_C(1) << keys.index_bytes_bits);
    for (uint64_t i = 0, key; i < MIN(keys.count, MAX_KEYS); i++) {
        end += size;
        if (!read_bytes(objects, end - 2 * sizeof key, &key, sizeof key))
            break;
        g_autofree char *text = cpython_string(objects, key);
        if (g_strcmp0(text, name) == 0)
            return table.values ? table.values + i * WORD_SIZE : end - WORD_SIZE;
    }
    return 0;
}

uint64_t cpython_attribute_slot(const struct cpython_objects *objects, uint64_t object,
                                const char *name)
{
    return find_slot(objects, find_attributes(objects, object), name);
}

uint64_t cpython_item_slot(const struct cpython_objects *objects, uint64_t dict, const char *key)
{
    return find_slot(objects, (struct attributes){cpython_word(objects, dict + DICT_KEYS)}, key);
}
