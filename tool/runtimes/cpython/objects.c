/*
 * Attributes are laid out as in CPython's pycore_dict.h and pycore_object.h, of which its table of
 * offsets says too little.
 */
#include "runtimes/cpython/objects.h"

#include "base/cursor.h"

enum {
    MAX_KEYS = 1 << 16,
    MAX_CHARACTERS = 256,
    TYPE_HAS_INLINE_VALUES = 1 << 2,
    TYPE_HAS_MANAGED_DICT = 1 << 4,
    TYPE_IS_STRING = 1 << 28,
    OBJECT_DICT = -24,
    FREE_THREADED_OBJECT_DICT = -8,
    OBJECT_VALUES = -32,  /* in 3.11 */
    VALUES_ARE_VALID = 3, /* since 3.13, a byte of the word before them */
    KEYS_ARE_GENERAL = 0,
};

/* Offsets, less any extra header. */
enum {
    INTEGER_DIGITS = 24,
    TYPE_SIZE = 32,
    TYPE_DICT_OFFSET = 288,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
};

/* The start of a PyDictKeysObject. Its indices follow, and then its entries. */
struct keys {
    uint64_t references;
    uint8_t size_bits, index_bytes_bits, kind;
    uint32_t version;
    uint64_t usable, count;
};

struct keys_before_3_11 {
    uint64_t references, size, lookup, usable, count;
};

/* An entry is a key and a value, after a hash if the keys need not be strings. */
struct entries {
    uint64_t start, count;
    bool have_hashes;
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

static uint64_t read_field(const struct cpython_objects *objects, uint64_t object, size_t offset)
{
    return cpython_word(objects, object + cpython_extra_header(objects->at) + offset);
}

uint32_t cpython_first_digit(const struct cpython_objects *objects, uint64_t integer)
{
    uint64_t address = integer + cpython_extra_header(objects->at) + INTEGER_DIGITS;
    uint32_t digit;
    return read_bytes(objects, address, &digit, sizeof digit) ? digit : 0;
}

char *cpython_string(const struct cpython_objects *objects, uint64_t string)
{
    const struct cpython_layout *at = objects->at;
    uint8_t header[CPYTHON_MAX_OBJECT_HEADER], bytes[MAX_CHARACTERS * sizeof(gunichar)];
    if (!read_bytes(objects, string, header, at->string_ascii_data))
        return NULL;
    uint8_t form = cpython_string_form(at, header);
    size_t width = form & STRING_WIDTH_MASK;
    uint64_t length = word_at(header, at->string_length);
    uint64_t data = form & STRING_IS_ASCII ? at->string_ascii_data : at->string_compact_data;
    if (!(form & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) || length == 0 ||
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
                                uint64_t type, uint64_t type_flags)
{
    if (objects->at->minor == 11)
        return cpython_word(objects, object + OBJECT_VALUES);
    if (objects->at->minor == 12) {
        uint64_t tagged = cpython_word(objects, object + OBJECT_DICT);
        return tagged & 1 ? tagged + 1 : 0;
    }
    uint64_t values = object + read_field(objects, type, TYPE_SIZE);
    uint8_t is_valid;
    return type_flags & TYPE_HAS_INLINE_VALUES &&
                   read_bytes(objects, values + VALUES_ARE_VALID, &is_valid, sizeof is_valid) &&
                   is_valid
               ? values
               : 0;
}

static struct attributes find_attributes(const struct cpython_objects *objects, uint64_t object)
{
    const struct cpython_layout *at = objects->at;
    uint64_t type = cpython_word(objects, object + at->object_type);
    uint64_t flags = cpython_word(objects, type + at->type_flags);
    bool is_managed = flags & TYPE_HAS_MANAGED_DICT;
    int64_t managed_offset = cpython_extra_header(at) ? FREE_THREADED_OBJECT_DICT : OBJECT_DICT;
    uint64_t dict_offset =
        is_managed ? (uint64_t)managed_offset : read_field(objects, type, TYPE_DICT_OFFSET);
    if (!dict_offset)
        return (struct attributes){0};
    struct attributes found = {cpython_word(objects, type + at->type_shared_keys),
                               is_managed ? find_own_values(objects, object, type, flags) : 0};
    if (!found.values) {
        uint64_t dict = cpython_word(objects, object + dict_offset);
        found = (struct attributes){read_field(objects, dict, DICT_KEYS),
                                    read_field(objects, dict, DICT_VALUES)};
    }
    if (found.values && at->minor >= 13)
        found.values += WORD_SIZE;
    return found;
}

/* None if they cannot be read. */
static struct entries find_entries(const struct cpython_objects *objects, uint64_t address)
{
    struct keys keys;
    struct keys_before_3_11 old;
    if (objects->at->minor < 11 && read_bytes(objects, address, &old, sizeof old)) {
        uint64_t index_size = old.size <= UINT8_MAX ? 1 : old.size <= UINT16_MAX ? 2 : 4;
        return (struct entries){address + sizeof old + old.size * index_size, old.count, true};
    }
    if (objects->at->minor < 11 || !read_bytes(objects, address, &keys, sizeof keys) ||
        keys.index_bytes_bits >= 32)
        return (struct entries){0};
    return (struct entries){address + sizeof keys + (UINT64_C(1) << keys.index_bytes_bits),
                            keys.count, keys.kind == KEYS_ARE_GENERAL};
}

static uint64_t find_slot(const struct cpython_objects *objects, struct attributes table,
                          const char *name)
{
    struct entries entries = find_entries(objects, table.keys);
    uint64_t end = entries.start;
    for (uint64_t i = 0, key; i < MIN(entries.count, MAX_KEYS); i++) {
        end += (entries.have_hashes ? 3 : 2) * sizeof key;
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
    return find_slot(objects, (struct attributes){read_field(objects, dict, DICT_KEYS)}, key);
}
