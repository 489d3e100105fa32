#include "runtimes/dotnet/metadata.h"

enum {
    SIGNATURE = 0x424a5342,
    WIDE_STRINGS = 1,
    WIDE_GUIDS = 2,
    WIDE_BLOBS = 4,
    HAS_EXTRA_WORD = 0x40,
};

/*
 * A table is found only by the sizes of all that precede it. A column is a number of 2 or 4 bytes,
 * an index in the heap of strings, GUIDs or blobs (s, g, b), or a reference (A to V).
 */
static const char *const columns[TABLE_COUNT] = {
    "2sggg",     "Lss",   "4ssANO",
    "N",         "2sb",   "O",
    "422sbP",    "P", /* Module to ParamPtr */
    "22s",       "MA",    "Fsb",
    "2Bb",       "CKb",   "Db",
    "2Eb",       "24M", /* Param to ClassLayout */
    "4N",        "b",     "MQ",
    "Q",         "2sA",   "MR",
    "R",         "2sb", /* FieldLayout to Property */
    "2OG",       "MHH",   "s",
    "b",         "2IsS",  "4N",
    "44",        "4", /* MethodSemantics to EncMap */
    "422224bss", "4",     "444",
    "22224bssb", "4T",    "444T",
    "4sb",       "44ssJ", /* Assembly to ExportedType */
    "44sJ",      "MM",    [TABLE_DOCUMENT] = "bgbg",
    "Ub",
};

/* The tables that each kind of reference may lead to, and the bits that say which. */
static const struct {
    uint8_t tag_bits, count, tables[22];
} references[] = {
    {2, 3, {0x02, 0x01, 0x1b}},
    {2, 3, {0x04, 0x08, 0x17}},
    {5, 22, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
             0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b}},
    {1, 2, {0x04, 0x08}},
    {2, 3, {0x02, 0x06, 0x20}},
    {3, 5, {0x02, 0x01, 0x1a, 0x06, 0x1b}},
    {1, 2, {0x14, 0x17}},
    {1, 2, {0x06, 0x0a}},
    {1, 2, {0x04, 0x06}},
    {2, 3, {0x26, 0x23, 0x27}},
    {3, 2, {0x06, 0x0a}},
    {2, 4, {0x00, 0x1a, 0x23, 0x01}},
    {0, 1, {0x02}}, /* M */
    {0, 1, {0x04}},
    {0, 1, {0x06}},
    {0, 1, {0x08}},
    {0, 1, {0x14}},
    {0, 1, {0x17}},
    {0, 1, {0x1a}},
    {0, 1, {0x23}},
    {0, 1, {0x30}},
};

static size_t width_of(const struct metadata *self, char column)
{
    if (g_ascii_isdigit(column))
        return column - '0';
    if (g_ascii_islower(column))
        return self->wide_heaps & (column == 's'   ? WIDE_STRINGS
                                   : column == 'g' ? WIDE_GUIDS
                                                   : WIDE_BLOBS)
                   ? 4
                   : 2;
    const __typeof__(*references) *reference = &references[column - 'A'];
    for (size_t i = 0; i < reference->count; i++)
        if (self->tables[reference->tables[i]].count >> (16 - reference->tag_bits))
            return 4;
    return 2;
}

static bool parse_tables(struct metadata *self, struct cursor stream)
{
    cursor_take(&stream, 6);
    self->wide_heaps = cursor_u8(&stream);
    cursor_take(&stream, 1);
    uint64_t present = cursor_u64(&stream);
    cursor_u64(&stream); /* which are sorted */
    for (int table = 0; table < TABLE_COUNT; table++)
        self->tables[table].count = present >> table & 1 ? cursor_u32(&stream) : 0;
    cursor_take(&stream, self->wide_heaps & HAS_EXTRA_WORD ? 4 : 0);
    for (int table = 0; table < TABLE_COUNT && (columns[table] || !self->tables[table].count);
         table++) {
        for (const char *column = columns[table]; column && *column; column++)
            self->tables[table].row_size += width_of(self, *column);
        self->tables[table].rows = cursor_split(&stream, (uint64_t)self->tables[table].count *
                                                             self->tables[table].row_size);
    }
    return !stream.has_failed;
}

bool metadata_parse(struct metadata *metadata, struct cursor bytes)
{
    *metadata = (struct metadata){0};
    struct cursor header = bytes, tables = NO_BYTES;
    const struct {
        const char *name;
        struct cursor *stream;
    } wanted[] = {{"#~", &tables},
                  {"#Strings", &metadata->strings},
                  {"#Blob", &metadata->blobs},
                  {"#GUID", &metadata->guids},
                  {"#Pdb", &metadata->pdb}};
    if (cursor_u32(&header) != SIGNATURE)
        return false;
    cursor_take(&header, 8);
    cursor_take(&header, cursor_u32(&header) + UINT64_C(2)); /* its version, and flags */
    for (unsigned count = cursor_u16(&header); count-- > 0;) {
        uint32_t offset = cursor_u32(&header), size = cursor_u32(&header);
        const char *name = cursor_string(&header);
        if (!name)
            return false;
        cursor_take(&header, 3 - strlen(name) % 4);
        for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
            if (g_str_equal(name, wanted[i].name))
                *wanted[i].stream = cursor_part(bytes, offset, size);
    }
    return parse_tables(metadata, tables);
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                       unsigned column)
{
    struct cursor cell = cursor_after(metadata->tables[table].rows,
                                      (uint64_t)(row - 1) * metadata->tables[table].row_size);
    for (unsigned i = 0; i < column; i++)
        cursor_take(&cell, width_of(metadata, columns[table][i]));
    return cursor_unsigned(&cell, width_of(metadata, columns[table][column]));
}

static uint32_t read_compressed(struct cursor *blob, unsigned *bits)
{
    uint32_t value = cursor_u8(blob);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    *bits = more == 0 ? 7 : more == 1 ? 14 : 29;
    while (more-- > 0)
        value = value << 8 | cursor_u8(blob);
    return value & ((UINT32_C(1) << *bits) - 1);
}

uint32_t metadata_unsigned(struct cursor *blob)
{
    return read_compressed(blob, &(unsigned){0});
}

/* Its sign has been rotated into the lowest bit. */
int32_t metadata_signed(struct cursor *blob)
{
    unsigned bits;
    uint32_t value = read_compressed(blob, &bits);
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index)
{
    struct cursor rest = cursor_after(metadata->blobs, index);
    return cursor_split(&rest, metadata_unsigned(&rest));
}
