/*
 * Perfetto wants a function's name and file spelled out in each of its lines, which are over half
 * of a recording. So new frames, names and lines are sorted by module and function, and written in
 * pieces that fit in deflate's window: each string is then paid for once in a batch.
 */
#include "profile/symbol_batch.h"

#include "profile/format.h"
#include "profile/profile.h"

enum {
    MAX_REMEMBERED = 32768, /* names, and functions; one that comes again is written again */
    PIECE_SIZE = 20 << 10,
};

/* A new name, or the lines of an address. */
struct symbol {
    uint32_t module;
    bool is_timed;
    const char *name; /* of the outermost function */
    uint64_t number;  /* the name's id, or the address */
    GArray *lines;    /* NULL for a name */
};

struct symbol_batch {
    GArray *frames, *symbols;
    GStringChunk *frame_names;
    GHashTable *modules; /* by id, the ModuleSymbols that names each one that has lines */

    /* These outlast a batch. */
    GHashTable *names;     /* to their ids */
    GHashTable *functions; /* a set of struct source_line: the details last given for each */
    uint32_t name_count;
};

static GBytes *identify(const struct recorded_module *module)
{
    if (module->build_id)
        return g_bytes_ref(module->build_id);
    char *made_up = g_strdup_printf(MADE_UP_BUILD_ID "%u", module->id);
    return g_bytes_new_take(made_up, strlen(made_up));
}

/* Perfetto puts a slash before each part of a path, and finds symbols by the result. */
static const char *without_slash(const char *path)
{
    return path + (path[0] == '/');
}

static Perfetto__InternedString interned_string(uint64_t id, const void *bytes, size_t size)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;
    SET(string, iid, id);
    SET(string, str, ((ProtobufCBinaryData){size, (uint8_t *)bytes}));
    return string;
}

void module_append(GByteArray *packets, const struct recorded_module *module)
{
    uint64_t id = module->id;
    g_autoptr(GBytes) identity = identify(module);
    Perfetto__InternedString path =
        interned_string(id, without_slash(module->path), strlen(without_slash(module->path)));
    Perfetto__InternedString build_id =
        interned_string(id, g_bytes_get_data(identity, NULL), g_bytes_get_size(identity));
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    SET(mapping, iid, id);
    SET(mapping, build_id, id);
    mapping.n_path_string_ids = 1;
    mapping.path_string_ids = &id;

    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_mapping_paths = data.n_build_ids = data.n_mappings = 1;
    data.mapping_paths = (Perfetto__InternedString *[]){&path};
    data.build_ids = (Perfetto__InternedString *[]){&build_id};
    data.mappings = (Perfetto__Mapping *[]){&mapping};
    packet_append_interned(packets, &data);
}

static Perfetto__ModuleSymbols *heading_new(const struct recorded_module *module)
{
    Perfetto__ModuleSymbols *heading = g_new(Perfetto__ModuleSymbols, 1);
    *heading = (Perfetto__ModuleSymbols)PERFETTO__MODULE_SYMBOLS__INIT;
    heading->path = g_strconcat("/", without_slash(module->path), NULL);
    heading->has_build_id = true;
    heading->build_id.data = g_bytes_unref_to_data(identify(module), &heading->build_id.len);
    SET(*heading, mapping_id, module->id);
    return heading;
}

static void heading_free(void *pointer)
{
    Perfetto__ModuleSymbols *heading = pointer;
    g_free(heading->path);
    g_free(heading->build_id.data);
    g_free(heading);
}

static guint hash_function(const void *line)
{
    return g_str_hash(((const struct source_line *)line)->function);
}

static gboolean functions_equal(const void *left, const void *right)
{
    const struct source_line *one = left, *other = right;
    return g_str_equal(one->function, other->function) && g_strcmp0(one->file, other->file) == 0;
}

static void free_function(void *pointer)
{
    struct source_line *line = pointer;
    char *parts[] = {line->function, line->file, line->scope, line->home, line->parameters};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_free(parts[i]);
    g_free(line);
}

static void clear_symbol(void *symbol)
{
    g_clear_pointer(&((struct symbol *)symbol)->lines, g_array_unref);
}

struct symbol_batch *symbol_batch_new(void)
{
    struct symbol_batch *self = g_new(struct symbol_batch, 1);
    *self = (struct symbol_batch){
        g_array_new(FALSE, FALSE, sizeof(struct recorded_frame)),
        g_array_new(FALSE, FALSE, sizeof(struct symbol)),
        g_string_chunk_new(PIECE_SIZE),
        g_hash_table_new_full(NULL, NULL, NULL, heading_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new_full(hash_function, functions_equal, free_function, NULL)};
    g_array_set_clear_func(self->symbols, clear_symbol);
    return self;
}

void symbol_batch_free(struct symbol_batch *self)
{
    g_array_unref(self->frames);
    g_array_unref(self->symbols);
    g_string_chunk_free(self->frame_names);
    g_hash_table_unref(self->modules);
    g_hash_table_unref(self->names);
    g_hash_table_unref(self->functions);
    g_free(self);
}

size_t symbol_batch_add_frame(struct symbol_batch *self, const struct recorded_frame *frame)
{
    struct recorded_frame copy = *frame;
    copy.name = g_string_chunk_insert(self->frame_names, frame->name);
    g_array_append_val(self->frames, copy);
    return sizeof copy + strlen(copy.name);
}

static size_t size_of_symbol(const struct symbol *symbol)
{
    if (!symbol->lines)
        return strlen(symbol->name);
    size_t size = symbol->lines->len * sizeof(struct source_line);
    for (guint i = 0; i < symbol->lines->len; i++) {
        const struct source_line *line = &g_array_index(symbol->lines, struct source_line, i);
        const char *parts[] = {line->function, line->file, line->scope, line->home,
                               line->parameters};
        for (size_t j = 0; j < G_N_ELEMENTS(parts); j++)
            size += parts[j] ? strlen(parts[j]) : 0;
    }
    return size;
}

size_t symbol_batch_add_lines(struct symbol_batch *self, const struct recorded_module *module,
                              uint64_t address, GArray *lines, bool is_timed)
{
    if (!g_hash_table_contains(self->modules, GUINT_TO_POINTER(module->id)))
        g_hash_table_insert(self->modules, GUINT_TO_POINTER(module->id), heading_new(module));
    struct symbol symbol = {module->id, is_timed,
                            g_array_index(lines, struct source_line, 0).function ?: "", address,
                            g_array_ref(lines)};
    g_array_append_val(self->symbols, symbol);
    return sizeof symbol + size_of_symbol(&symbol);
}

/* Ids go in the order of the sorted frames, where they cost least. */
static uint32_t name_id_of(struct symbol_batch *self, const struct recorded_frame *frame)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(self->names, frame->name));
    if (id)
        return id;
    if (g_hash_table_size(self->names) >= MAX_REMEMBERED)
        g_hash_table_remove_all(self->names);
    id = ++self->name_count;
    g_hash_table_insert(self->names, g_strdup(frame->name), GUINT_TO_POINTER(id));
    g_array_append_val(self->symbols, ((struct symbol){frame->module, true, frame->name, id}));
    return id;
}

static int compare_frames(const void *left, const void *right)
{
    const struct recorded_frame *one = left, *other = right;
    return compare_ascending(one->module, other->module)
               ?: strcmp(one->name, other->name) ?: compare_ascending(one->address, other->address);
}

static void append_frames(struct symbol_batch *self, GByteArray *packets)
{
    guint count = self->frames->len;
    if (count == 0)
        return;
    g_array_sort(self->frames, compare_frames);
    g_autofree Perfetto__Frame *messages = g_new(Perfetto__Frame, count);
    g_autofree Perfetto__Frame **pointers = g_new(Perfetto__Frame *, count);
    for (guint i = 0; i < count; i++) {
        const struct recorded_frame *frame = &g_array_index(self->frames, struct recorded_frame, i);
        Perfetto__Frame *message = pointers[i] = &messages[i];
        *message = (Perfetto__Frame)PERFETTO__FRAME__INIT;
        SET(*message, iid, frame->id);
        SET(*message, function_name_id, name_id_of(self, frame));
        SET(*message, mapping_id, frame->module);
        SET(*message, rel_pc, frame->address);
        SET(*message, kind, frame->kind);
        if (frame->tier != TIER_UNKNOWN)
            SET(*message, tier, frame->tier);
    }
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_frames = count;
    data.frames = pointers;
    packet_append_interned(packets, &data);
}

/* Whether its details are those last given for its function. From now on they are. */
static bool is_as_before(struct symbol_batch *self, const struct source_line *line)
{
    if (!line->function || !(line->scope || line->home || line->parameters))
        return false;
    const struct source_line *last = g_hash_table_lookup(self->functions, line);
    if (last && g_strcmp0(last->scope, line->scope) == 0 &&
        g_strcmp0(last->home, line->home) == 0 &&
        g_strcmp0(last->parameters, line->parameters) == 0)
        return true;
    if (g_hash_table_size(self->functions) >= MAX_REMEMBERED)
        g_hash_table_remove_all(self->functions);
    struct source_line copy = {g_strdup(line->function), g_strdup(line->file),
                               .scope = g_strdup(line->scope), g_strdup(line->home),
                               g_strdup(line->parameters)};
    g_hash_table_add(self->functions, g_memdup2(&copy, sizeof copy));
    return false;
}

static Perfetto__Line line_message(struct symbol_batch *self, const struct source_line *line)
{
    Perfetto__Line message = PERFETTO__LINE__INIT;
    message.function_name = line->function;
    message.source_file_name = line->file;
    message.has_line_number = (message.line_number = line->line) != 0;
    message.has_as_before = message.as_before = is_as_before(self, line);
    if (!message.as_before) {
        message.scope = line->scope;
        message.home = line->home && g_strcmp0(line->home, line->file) == 0 ? "" : line->home;
        message.parameters = line->parameters;
    }
    return message;
}

/* One allocation. */
static Perfetto__AddressSymbols *address_message(struct symbol_batch *self,
                                                 const struct symbol *symbol)
{
    guint count = symbol->lines->len;
    Perfetto__AddressSymbols *message =
        g_malloc(sizeof *message + count * (sizeof(Perfetto__Line *) + sizeof(Perfetto__Line)));
    *message = (Perfetto__AddressSymbols)PERFETTO__ADDRESS_SYMBOLS__INIT;
    SET(*message, address, symbol->number);
    message->n_lines = count;
    message->lines = (Perfetto__Line **)(message + 1);
    Perfetto__Line *innermost_first = (Perfetto__Line *)(message->lines + count);
    for (guint i = 0; i < count; i++) {
        message->lines[i] = &innermost_first[i];
        innermost_first[i] =
            line_message(self, &g_array_index(symbol->lines, struct source_line, count - 1 - i));
    }
    return message;
}

/* Of symbols that have one module, and are all timed or all not. */
static void append_piece(struct symbol_batch *self, GByteArray *packets,
                         const struct symbol *symbols, guint count, uint64_t time)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) addresses = g_ptr_array_new_with_free_func(g_free);
    for (const struct symbol *each = symbols; each < symbols + count; each++) {
        if (each->lines) {
            g_ptr_array_add(addresses, address_message(self, each));
        } else {
            Perfetto__InternedString name =
                interned_string(each->number, each->name, strlen(each->name));
            g_ptr_array_add(names, g_memdup2(&name, sizeof name));
        }
    }
    if (names->len > 0) {
        Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
        data.n_function_names = names->len;
        data.function_names = (Perfetto__InternedString **)names->pdata;
        packet_append_interned(packets, &data);
    }
    if (addresses->len > 0) {
        const Perfetto__ModuleSymbols *heading =
            g_hash_table_lookup(self->modules, GUINT_TO_POINTER(symbols->module));
        Perfetto__ModuleSymbols message = *heading;
        message.n_address_symbols = addresses->len;
        message.address_symbols = (Perfetto__AddressSymbols **)addresses->pdata;
        Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
        SET(packet, timestamp, time);
        *(symbols->is_timed ? &packet.module_symbols : &packet.allocation_symbols) = &message;
        packet_append(packets, &packet);
    }
}

static int compare_modules(const struct symbol *one, const struct symbol *other)
{
    return compare_ascending(one->module, other->module) ?: one->is_timed - other->is_timed;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *one = left, *other = right;
    return compare_modules(one, other)
               ?: strcmp(one->name, other->name)
               ?: !!one->lines - !!other->lines
               ?: compare_ascending(one->number, other->number);
}

static void append_symbols(struct symbol_batch *self, GByteArray *packets, uint64_t time)
{
    g_array_sort(self->symbols, compare_symbols);
    const struct symbol *symbols = (const struct symbol *)self->symbols->data;
    for (guint first = 0, end = 0; first < self->symbols->len; first = end) {
        size_t size = 0;
        do {
            size += size_of_symbol(&symbols[end++]);
        } while (end < self->symbols->len && size < PIECE_SIZE &&
                 compare_modules(&symbols[first], &symbols[end]) == 0);
        append_piece(self, packets, symbols + first, end - first, time);
    }
}

void symbol_batch_write(struct symbol_batch *self, struct deflater *deflater, uint64_t time)
{
    g_autoptr(GByteArray) packets = g_byte_array_new();
    append_frames(self, packets);
    deflater_take(deflater, packets);
    append_symbols(self, packets, time);
    deflater_take(deflater, packets);
    g_array_set_size(self->frames, 0);
    g_array_set_size(self->symbols, 0);
    g_string_chunk_clear(self->frame_names);
    g_hash_table_remove_all(self->modules);
}
