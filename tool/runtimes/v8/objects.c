#include "runtimes/v8/objects.h"

enum {
    MAP_TYPE = 12,
    FIRST_MOVABLE_MAP = 1024, /* of the types that we ask for; the others' maps are read-only */

    /* A string's type is made of these bits. */
    FIRST_OTHER_TYPE = 128,
    STRING_FORM = 7,
    STRING_IS_NARROW = 8,
    STRING_IS_UNCACHED = 16,

    STRING_LENGTH = 12,
    STRING_FIRST = 16,  /* its characters, or else a string that has them */
    STRING_SECOND = 24, /* the other half, an offset, or where the characters are */
    MAX_PIECES = 64,
    MAX_TEXT = 1024,
};

enum string_form {
    FORM_SEQUENTIAL = 0,
    FORM_CONCATENATED = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICED = 3,
    FORM_THIN = 5,
};

uint64_t v8_word(const struct v8_reader *reader, uint64_t address)
{
    uint64_t word;
    return PROCESS_READ(reader->process, address, &word) ? word : 0;
}

int32_t v8_type(struct v8_reader *reader, uint64_t map)
{
    __auto_type known = &reader->types[map % G_N_ELEMENTS(reader->types)];
    if (!v8_is_reference(map))
        return V8_UNREADABLE;
    if (known->map == map)
        return known->type;
    uint64_t own_map = v8_word(reader, v8_address(map));
    if (!v8_is_reference(own_map) ||
        (uint16_t)v8_word(reader, v8_address(own_map) + MAP_TYPE) != reader->layout.map_type)
        return V8_UNREADABLE;
    uint16_t type = v8_word(reader, v8_address(map) + MAP_TYPE);
    if (type < FIRST_MOVABLE_MAP)
        *known = (__typeof__(*known)){map, type};
    return type;
}

static uint64_t read_start(const struct v8_reader *reader, uint64_t address,
                           struct v8_object *object)
{
    *object = (struct v8_object){address};
    process_read(reader->process, address, object->bytes, sizeof object->bytes);
    return v8_field(object, 0);
}

struct v8_object v8_object(struct v8_reader *reader, uint64_t reference)
{
    struct v8_object object;
    uint64_t map =
        v8_is_reference(reference) ? read_start(reader, v8_address(reference), &object) : 0;
    /* The collector leaves an object's new address in the place of its map. */
    if (v8_is_pointer(map))
        map = read_start(reader, map, &object);
    object.type = v8_type(reader, map);
    return object.type == V8_UNREADABLE ? (struct v8_object){.type = V8_UNREADABLE} : object;
}

GBytes *v8_elements(const struct v8_reader *reader, const struct v8_object *array, size_t width)
{
    uint64_t size = v8_length(array) * width;
    void *bytes = size <= V8_MAX_TABLE
                      ? process_copy(reader->process, array->address + V8_ARRAY_START, size)
                      : NULL;
    return g_bytes_new_take(bytes, bytes ? size : 0);
}

static bool is_string(const struct v8_object *object)
{
    return object->type >= 0 && object->type < FIRST_OTHER_TYPE;
}

static uint32_t length_of(const struct v8_object *string)
{
    return (uint32_t)v8_field(string, STRING_LENGTH);
}

bool v8_characters(struct v8_reader *reader, uint64_t string, struct v8_characters *characters)
{
    struct v8_object piece = v8_object(reader, string);
    uint32_t length = length_of(&piece);
    uint64_t skipped = 0;
    for (int step = 0; step < MAX_PIECES && is_string(&piece); step++) {
        enum string_form form = piece.type & STRING_FORM;
        if (skipped + length > length_of(&piece))
            return false;
        if (form == FORM_SEQUENTIAL || form == FORM_EXTERNAL) {
            uint32_t width = piece.type & STRING_IS_NARROW ? 1 : 2;
            uint64_t start = form == FORM_SEQUENTIAL ? piece.address + STRING_FIRST
                                                     : v8_field(&piece, STRING_SECOND);
            *characters = (struct v8_characters){start + skipped * width, length, width};
            return !(piece.type & STRING_IS_UNCACHED);
        }
        if (form == FORM_SLICED)
            skipped += (uint32_t)v8_integer(v8_field(&piece, STRING_SECOND));
        piece = v8_follow(reader, &piece, STRING_FIRST);
    }
    return false;
}

static bool append_piece(const struct v8_reader *reader, struct v8_characters piece, GArray *units)
{
    uint8_t bytes[MAX_TEXT * sizeof(gunichar2)];
    size_t size = (size_t)MIN(piece.length, MAX_TEXT - units->len) * piece.width;
    if (size > 0 && !process_read_all(reader->process, piece.address, bytes, size))
        return false;
    for (struct cursor rest = cursor_of(bytes, size); rest.left;)
        g_array_append_val(units, (gunichar2){cursor_unsigned(&rest, piece.width)});
    return true;
}

char *v8_text(struct v8_reader *reader, uint64_t string)
{
    g_autoptr(GArray) units = g_array_new(TRUE, FALSE, sizeof(gunichar2));
    uint64_t pending[MAX_PIECES + 1] = {string};
    for (size_t count = 1, step = 0; count > 0; step++) {
        uint64_t next = pending[--count];
        struct v8_characters piece;
        if (v8_characters(reader, next, &piece)) {
            if (!append_piece(reader, piece, units))
                return NULL;
            continue;
        }
        struct v8_object pair = v8_object(reader, next);
        if (step >= MAX_PIECES || !is_string(&pair) ||
            (pair.type & STRING_FORM) != FORM_CONCATENATED)
            return NULL;
        pending[count++] = v8_field(&pair, STRING_SECOND);
        pending[count++] = v8_field(&pair, STRING_FIRST);
    }
    glong used; /* asking for it allows half a pair at the end */
    return g_utf16_to_utf8((gunichar2 *)units->data, units->len, &used, NULL, NULL);
}
