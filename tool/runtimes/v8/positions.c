#include "runtimes/v8/positions.h"

#include "runtimes/runtime.h"

GArray *v8_positions_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct v8_stretch));
}

void v8_positions_add(GArray *positions, uint32_t offset, uint64_t position)
{
    g_array_append_val(positions, ((struct v8_stretch){offset, position}));
}

uint64_t v8_position_at(const GArray *positions, uint32_t offset)
{
    guint after = 0;
    for (guint end = positions ? positions->len : 0; after < end;) {
        guint middle = after + (end - after) / 2;
        if (g_array_index(positions, struct v8_stretch, middle).offset <= offset)
            after = middle + 1;
        else
            end = middle;
    }
    return after ? g_array_index(positions, struct v8_stretch, after - 1).position : V8_NO_POSITION;
}

/* The step in the code shares its number with flags, which were once its sign. */
static uint64_t read_code_step(const struct v8_layout *layout, struct cursor *table)
{
    uint64_t bits = cursor_varint(table);
    return bits >> (layout->release->version >= VERSION(14, 1) ? 2 : 1);
}

GArray *v8_positions_decode(const struct v8_layout *layout, struct cursor table)
{
    GArray *positions = v8_positions_new();
    /* The function's entry has an offset of its own, before the first instruction. */
    for (uint64_t next = 0, position = 0; table.left;) {
        next += read_code_step(layout, &table);
        position += unzigzag(cursor_varint(&table));
        if (table.has_failed || next > V8_MAX_TABLE)
            break;
        v8_positions_add(positions, MAX(next, 1) - 1, position);
    }
    return positions;
}

GArray *v8_positions_read(struct v8_reader *reader, uint64_t table)
{
    struct v8_object array = v8_object(reader, table);
    bool is_table = array.type == reader->layout.bytes_type;
    g_autoptr(GBytes) bytes = is_table ? v8_elements(reader, &array, 1) : g_bytes_new(NULL, 0);
    return v8_positions_decode(&reader->layout, v8_cursor(bytes));
}

GArray *v8_positions_of_bytecode(struct v8_reader *reader, const struct v8_object *bytecode)
{
    return v8_positions_read(reader,
                             v8_field(bytecode, reader->layout.release->bytecode_positions));
}

/* Bytecodes::kBytecodeSizes starts with the prefixes and the debugger's breaks, in every release.
 */
void v8_bytecode_sizes_find(struct cursor constants, struct v8_bytecode_sizes *sizes)
{
    static const uint8_t plain[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
    static const uint8_t wide[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
    *sizes = (struct v8_bytecode_sizes){0};
    const uint8_t *first =
        constants.left ? memmem(constants.at, constants.left, plain, sizeof plain) : NULL;
    if (!first)
        return;
    struct cursor rows = cursor_after(constants, first - constants.at);
    const uint8_t *second =
        memmem(first, MIN(rows.left, sizeof sizes->of[0] + sizeof wide), wide, sizeof wide);
    for (size_t i = 0; second && i < G_N_ELEMENTS(sizes->of); i++)
        cursor_copy(&rows, sizes->of[i], second - first);
}

/* Baseline code has a table of the bytes that it takes: for its prologue, then for each bytecode.
 */
GArray *v8_positions_of_baseline(struct v8_reader *reader, const struct v8_bytecode_sizes *sizes,
                                 const struct v8_object *code, const struct v8_object *bytecode)
{
    struct v8_object table = v8_follow(reader, code, reader->layout.release->code_data + WORD_SIZE);
    g_autoptr(GBytes) lengths = v8_elements(reader, &table, 1);
    g_autoptr(GArray) of_bytecode = v8_positions_of_bytecode(reader, bytecode);
    uint32_t size = MIN(v8_length(bytecode), V8_MAX_TABLE);
    g_autofree uint8_t *bytes =
        process_copy(reader->process, bytecode->address + reader->layout.bytecode_start, size);

    GArray *positions = v8_positions_new();
    struct cursor steps = v8_cursor(lengths), rest = cursor_of(bytes, size);
    uint64_t last =
        of_bytecode->len ? g_array_index(of_bytecode, struct v8_stretch, 0).position : 0;
    v8_positions_add(positions, 0, last);
    for (uint32_t offset = cursor_varint(&steps); steps.left && rest.left;
         offset += cursor_varint(&steps)) {
        uint64_t position = v8_position_at(of_bytecode, size - rest.left);
        if (position != last)
            v8_positions_add(positions, offset, last = position);
        int scale = cursor_peek(&rest) <= 1 ? cursor_u8(&rest) + 1 : 0;
        cursor_take(&rest, sizes->of[scale][cursor_u8(&rest)] - UINT64_C(1));
    }
    if (steps.left || rest.left || rest.has_failed)
        g_array_set_size(positions, 0);
    return positions;
}
