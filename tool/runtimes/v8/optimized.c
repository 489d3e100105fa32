/*
 * V8 inlines most small functions. What and where is in the data that it keeps to deoptimise:
 *
 *   Code -> source positions: an offset in the code -> a position in an inlined call
 *        -> deoptimisation data -> inlinings: where each call is made, and a literal
 *                               -> literals: the function of each
 *                               -> exits: the calls to the deoptimiser, each with a translation
 *
 * Until V8 14, Maglev keeps no source positions. Its exits are then all that there is to go by.
 */
#include "runtimes/v8/optimized.h"

#include "runtimes/v8/translation.h"

enum {
    /* Indexes in deoptimisation data, from that of its inlinings. */
    DATA_ID = -2,
    DATA_FUNCTION = -1,
    DATA_EXITS = 1,
    DATA_EAGER_COUNT = 2,
    DATA_LAZY_COUNT = 3,
    DATA_FIRST_EXIT = 4,
    DATA_TRANSLATIONS = 0, /* from the start */

    EXIT_TRANSLATION = 1,
    EXIT_OFFSET = 2,
    EXIT_FIELDS = 3,
    EXIT_SIZE = 4, /* of its instruction */
    MAX_EXITS = 1 << 14,

    WRAPPED = 8,
    OUTERMOST = -1,
    SAFEPOINTS_START = 16,
};

struct inlining {
    uint64_t position;
    int32_t literal, padding;
};

struct optimized {
    struct v8_reading *reading;
    struct v8_reader *reader;
    struct v8_code *code;
    struct v8_object function;
    GBytes *data, *literals;
    uint32_t eager_count, exit_count;
    uint32_t *returns; /* for each lazy exit: the return address that it replaces, as an offset */
};

static uint64_t data_at(const struct optimized *self, int index)
{
    return v8_element(self->data, self->reader->layout.inlinings + index);
}

static uint32_t exit_field(const struct optimized *self, uint32_t exit, int field)
{
    return v8_integer(data_at(self, DATA_FIRST_EXIT + (int)exit * EXIT_FIELDS + field));
}

static GBytes *elements_of(struct v8_reader *reader, uint64_t array, size_t width)
{
    struct v8_object object = v8_object(reader, array);
    return v8_elements(reader, &object, width);
}

static struct v8_object unwrap(struct v8_reader *reader, uint64_t function)
{
    struct v8_object object = v8_object(reader, function);
    return object.type == reader->layout.wrapper_type ? v8_follow(reader, &object, WRAPPED)
                                                      : object;
}

uint64_t v8_optimized_id(struct v8_reader *reader, const struct v8_object *object)
{
    struct v8_object data = v8_follow(reader, object, reader->layout.release->code_data);
    int32_t offset = V8_ARRAY_START + (reader->layout.inlinings + DATA_ID) * WORD_SIZE;
    return v8_length(&data) ? (uint32_t)v8_integer(v8_field(&data, offset)) + UINT64_C(1) : 0;
}

static bool add_call(const struct optimized *self, int32_t literal, uint64_t position)
{
    struct v8_object object = literal == OUTERMOST
                                  ? self->function
                                  : unwrap(self->reader, v8_element(self->literals, literal));
    struct v8_function function;
    return v8_function_read(self->reading, &object, &function) &&
           v8_module_add_call(self->code->module, function, position);
}

static bool read_inlinings(const struct optimized *self)
{
    g_autoptr(GBytes) inlinings = elements_of(self->reader, data_at(self, 0), 1);
    struct cursor rest = v8_cursor(inlinings);
    for (struct inlining inlining; rest.left;)
        if (!CURSOR_READ(&rest, &inlining) || !add_call(self, inlining.literal, inlining.position))
            return false;
    return true;
}

/* Maglev's table follows its instructions (codegen/maglev-safepoint-table.h). */
static void read_safepoints(const struct optimized *self, uint32_t size)
{
    g_autofree uint8_t *bytes =
        process_copy(self->reader->process, self->code->is.extent.end, MIN(size, V8_MAX_TABLE));
    struct cursor table = cursor_of(bytes, MIN(size, V8_MAX_TABLE));
    struct cursor header = cursor_after(table, self->reader->layout.release->safepoint_count);
    uint32_t count = cursor_u32(&header), format = cursor_u32(&header);
    size_t registers = format >> 1 & 7, offset = format >> 4 & 7, index = format >> 7 & 7;
    table = cursor_after(table, SAFEPOINTS_START);
    while (format & 1 && count-- > 0 && !table.has_failed) {
        uint64_t return_offset = cursor_unsigned(&table, offset);
        uint64_t exit = cursor_unsigned(&table, index) - 1;
        uint64_t exit_offset = cursor_unsigned(&table, offset) - 1;
        cursor_take(&table, self->reader->layout.release->spill_count_size + registers);
        if (exit < self->exit_count && exit_offset == exit_field(self, exit, EXIT_OFFSET))
            self->returns[exit] = return_offset;
    }
}

/* What has been learnt from one code's translations. */
struct translated {
    GHashTable *tables; /* the positions of each literal's bytecode */
    GHashTable *calls;  /* a call's position and literal to its number */
};

static uint64_t position_of(const struct optimized *self, struct translated *known,
                            struct v8_translated_frame frame)
{
    GArray *table = g_hash_table_lookup(known->tables, GUINT_TO_POINTER(frame.literal));
    if (!table) {
        struct v8_object function = unwrap(self->reader, v8_element(self->literals, frame.literal));
        struct v8_object bytecode = v8_bytecode_of(self->reader, &function);
        table = v8_positions_of_bytecode(self->reader, &bytecode);
        g_hash_table_insert(known->tables, GUINT_TO_POINTER(frame.literal), table);
    }
    return v8_position_at(table, frame.bytecode_offset);
}

static bool position_of_frames(const struct optimized *self, struct translated *known,
                               const GArray *frames, uint64_t *position)
{
    for (guint i = 0, call = 0; i < frames->len; i++) {
        struct v8_translated_frame frame = g_array_index(frames, struct v8_translated_frame, i);
        void *key = GSIZE_TO_POINTER(*position << 16 | (uint16_t)frame.literal);
        if (i > 0 && !(call = GPOINTER_TO_UINT(g_hash_table_lookup(known->calls, key)))) {
            call = v8_module_call_count(self->code->module);
            if (!add_call(self, (int32_t)frame.literal, *position))
                return false;
            g_hash_table_insert(known->calls, key, GUINT_TO_POINTER(call));
        }
        *position = v8_position_in(call, position_of(self, known, frame));
    }
    return true;
}

static bool translate_exits(const struct optimized *self, GArray *points)
{
    const struct v8_release *release = self->reader->layout.release;
    g_autoptr(GBytes) translations =
        elements_of(self->reader, v8_element(self->data, DATA_TRANSLATIONS), 1);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct v8_translated_frame));
    g_autoptr(GHashTable) tables =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < self->exit_count && release->operand_counts; i++) {
        uint64_t position = V8_NO_POSITION;
        if (!v8_translate(release, v8_cursor(translations), exit_field(self, i, EXIT_TRANSLATION),
                          frames) ||
            !position_of_frames(self, &(struct translated){tables, calls}, frames, &position))
            return false;
        v8_positions_add(points, exit_field(self, i, EXIT_OFFSET), position);
        if (self->returns[i])
            v8_positions_add(points, self->returns[i] - 1, position);
    }
    return true;
}

static bool read_positions(const struct optimized *self, const struct v8_object *object)
{
    const struct v8_release *release = self->reader->layout.release;
    struct v8_code *code = self->code;
    if (code->is.kind == V8_MAGLEV)
        read_safepoints(self, v8_field(object, release->code_size) >> 32);
    for (uint32_t i = self->eager_count; code->is.kind != V8_MAGLEV && i < self->exit_count; i++)
        self->returns[i] = exit_field(self, i, EXIT_OFFSET);

    code->positions =
        v8_positions_read(self->reader, v8_field(object, release->code_data + WORD_SIZE));
    if (code->positions->len > 0 || code->is.kind != V8_MAGLEV)
        return read_inlinings(self);
    g_autoptr(GArray) points = g_steal_pointer(&code->positions);
    if (!translate_exits(self, points))
        return false;
    code->positions = v8_positions_spread(code->module, points, v8_instructions(code), code->exits);
    return true;
}

/*
 * When V8 gives up on code that is on the stack, it points the return address at a lazy exit. That
 * stands for the call that it replaces, and not for whatever was inlined last.
 */
static void place_exits(const struct optimized *self)
{
    GArray *positions = self->code->positions;
    while (positions->len > 0 &&
           g_array_index(positions, struct v8_stretch, positions->len - 1).offset + 1 >=
               self->code->exits)
        g_array_set_size(positions, positions->len - 1);
    v8_positions_add(positions, self->code->exits - 1, V8_NO_POSITION);
    /* A return address is looked up one byte early. */
    for (uint32_t i = self->eager_count; i < self->exit_count; i++)
        v8_positions_add(positions, self->code->exits + i * EXIT_SIZE - 1,
                         v8_position_at(positions, (self->returns[i] ?: self->code->exits) - 1));
}

bool v8_optimized_read(struct v8_reading *reading, const struct v8_object *object,
                       struct v8_code *code)
{
    struct v8_reader *reader = reading->reader;
    const struct v8_layout *layout = &reader->layout;
    g_autoptr(GBytes) data =
        elements_of(reader, v8_field(object, layout->release->code_data), WORD_SIZE);
    g_autoptr(GBytes) literals = elements_of(reader, v8_element(data, layout->literals), WORD_SIZE);
    struct optimized self = {reading, reader, code, .data = data, literals};
    self.function = unwrap(reader, data_at(&self, DATA_FUNCTION));
    self.eager_count = v8_integer(data_at(&self, DATA_EAGER_COUNT));
    self.exit_count = self.eager_count + v8_integer(data_at(&self, DATA_LAZY_COUNT));
    struct v8_function function;
    if (self.exit_count > MAX_EXITS || !v8_function_read(reading, &self.function, &function))
        return false;
    code->module =
        v8_module_new(function, code->is.kind == V8_MAGLEV ? TIER_INTERMEDIATE : TIER_OPTIMIZED);

    uint32_t exits = v8_integer(data_at(&self, DATA_EXITS));
    bool has_exits = self.exit_count > 0 && exits > 0 && exits < code->exits;
    code->exits = has_exits ? exits : code->exits;
    g_autofree uint32_t *returns = g_new0(uint32_t, self.exit_count);
    self.returns = returns;
    if (!read_positions(&self, object))
        return false;
    if (has_exits)
        place_exits(&self);
    return true;
}
