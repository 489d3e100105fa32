/*
 * A code object is freed with its last reference, and the next one often gets the same address,
 * with a name and a line table that reuse the old ones' addresses too. So what is remembered of one
 * is used only after its fingerprints, which include the text of all of those, have been asked
 * again: in the process if the thread stands still, and otherwise in what was copied at the sample.
 *
 * Each function is a module whose addresses are line numbers. Code objects with the same name and
 * file share it, so a program that compiles the same text again and again adds nothing new.
 */
#include "runtimes/cpython/code.h"

#include "base/cursor.h"
#include "base/ranges.h"
#include "code/fingerprint_batch.h"
#include "runtimes/cpython/thread_names.h"

enum {
    MAX_REMEMBERED = 1 << 16,
    MAX_CHARACTERS = 4096,
    MAX_LINE_TABLE = 64 << 20,
    FULLY_FINGERPRINTED = 4 * MAX_FINGERPRINT_PART, /* of a line table */
    CODE_UNIT = 2,
    /* _co_firsttraceable and co_extra come just before the instructions. */
    FIRST_TRACEABLE_DISTANCE = 16,
    /* CO_COROUTINE, CO_ITERABLE_COROUTINE and CO_ASYNC_GENERATOR. */
    CODE_CAN_AWAIT = 0x80 | 0x100 | 0x200,
    TYPE_IS_ON_HEAP = 1 << 9,
    TYPE_IS_BYTES = 1 << 27,
    TYPE_IS_STRING = 1 << 28,
};

enum kind {
    KIND_CODE,
    KIND_STRING,
    KIND_BYTES,
    KIND_COUNT
};

struct function {
    struct module module;
    char *name;
};

struct line_range {
    struct range units;
    uint32_t line;
};

struct code_object {
    struct code *code;
    GArray *lines; /* of struct line_range, sorted */
    int64_t units, first_traceable;
    bool can_await, starts_thread;
    uint64_t checked_in; /* the walk for which its code's `is_broken` holds */
};

struct cpython_codes {
    struct cpython_memory *memory;
    const struct cpython_layout *layout;
    GHashTable *objects;   /* by address */
    GHashTable *functions; /* a set */
    uint64_t types[KIND_COUNT];
    uint64_t walks;
};

static char *function_name(struct module *module, uint64_t line G_GNUC_UNUSED)
{
    return g_strdup(((struct function *)module)->name);
}

static void function_line(struct module *module, uint64_t line, GArray *lines)
{
    g_array_append_val(lines, ((struct source_line){.file = g_strdup(module->path), .line = line}));
}

static void free_function(struct module *module)
{
    g_free(((struct function *)module)->name);
    g_free(module);
}

static guint hash_function(const void *key)
{
    const struct function *function = key;
    return g_str_hash(function->name) ^ g_str_hash(function->module.path);
}

static gboolean functions_equal(const void *left, const void *right)
{
    const struct function *one = left, *other = right;
    return g_str_equal(one->name, other->name) && g_str_equal(one->module.path, other->module.path);
}

static struct module *find_function(struct cpython_codes *codes, char *name, char *file)
{
    static const struct module_ops ops = {
        .name = function_name, .lines = function_line, .free = free_function};
    struct function *function =
        g_hash_table_lookup(codes->functions, &(struct function){{.path = file}, name});
    if (!function) {
        function = g_new(struct function, 1);
        module_init(&function->module, &ops, FRAME_INTERPRETED, file);
        function->name = g_strdup(name);
        g_hash_table_add(codes->functions, function);
    }
    return &function->module;
}

static void free_object(struct code_object *object)
{
    code_unref(object->code);
    g_array_unref(object->lines);
    g_free(object);
}

struct cpython_codes *cpython_codes_new(struct cpython_memory *memory,
                                        const struct cpython_layout *layout)
{
    struct cpython_codes *codes = g_new(struct cpython_codes, 1);
    *codes = (struct cpython_codes){
        memory,
        layout,
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_object),
        g_hash_table_new_full(hash_function, functions_equal, (GDestroyNotify)module_unref, NULL),
        {[KIND_CODE] = source_symbol(memory->source, "PyCode_Type"),
         [KIND_STRING] = source_symbol(memory->source, "PyUnicode_Type"),
         [KIND_BYTES] = source_symbol(memory->source, "PyBytes_Type")}};
    return codes;
}

void cpython_codes_free(struct cpython_codes *codes)
{
    g_hash_table_unref(codes->objects);
    g_hash_table_unref(codes->functions);
    g_free(codes);
}

/* The start of an object, in the process and here. */
struct object {
    uint64_t address;
    uint8_t header[CPYTHON_MAX_OBJECT_HEADER];
};

/*
 * Any but the usual type is a subclass, or has been moved into the program that embeds the library.
 * It outlasts its instances, and gives no name, so the process may be asked even for a copy.
 */
static bool is_of_kind(struct cpython_codes *codes, uint64_t type, enum kind kind)
{
    const struct process *process = source_process(codes->memory->source);
    uint64_t flags, name_address;
    char name[sizeof "code"];
    if (type && type == codes->types[kind])
        return true;
    if (!PROCESS_READ(process, type + codes->layout->type_flags, &flags))
        return false;
    bool is_right = kind == KIND_CODE
                        ? PROCESS_READ(process, type + codes->layout->type_name, &name_address) &&
                              PROCESS_READ(process, name_address, &name) &&
                              memcmp(name, "code", sizeof name) == 0
                        : flags & (kind == KIND_STRING ? TYPE_IS_STRING : TYPE_IS_BYTES);
    if (is_right && !(flags & TYPE_IS_ON_HEAP))
        codes->types[kind] = type;
    return is_right;
}

static bool read_object(struct cpython_codes *codes, struct object *object, size_t size,
                        enum kind kind)
{
    bool is_read =
        kind == KIND_CODE
            ? cpython_read(codes->memory, object->address, object->header, size)
            : cpython_read_constant(codes->memory, object->address, object->header, size);
    return is_read && is_of_kind(codes, word_at(object->header, codes->layout->object_type), kind);
}

/* The part of a string or of bytes that says what it holds: all from its length to its end. */
struct contents {
    uint64_t address;
    uint8_t *bytes;
    size_t size, data_offset;
};

static struct cursor data_of(const struct contents *contents)
{
    return cursor_after(cursor_of(contents->bytes, contents->size), contents->data_offset);
}

static void clear_contents(struct contents *contents)
{
    g_free(contents->bytes);
}
typedef struct contents Contents;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Contents, clear_contents)

static bool read_contents(const struct cpython_codes *codes, uint64_t start, uint64_t data,
                          uint64_t size, struct contents *contents)
{
    *contents = (struct contents){start, .size = data - start + size, .data_offset = data - start};
    contents->bytes = g_try_malloc(contents->size);
    return contents->bytes &&
           cpython_read_constant(codes->memory, start, contents->bytes, contents->size);
}

static char *read_string(struct cpython_codes *codes, uint64_t address, struct contents *contents)
{
    const struct cpython_layout *at = codes->layout;
    struct object string = {address};
    if (!read_object(codes, &string, at->string_ascii_data, KIND_STRING))
        return NULL;
    uint8_t state = string.header[at->string_state];
    bool is_compact = state & STRING_IS_COMPACT;
    size_t width = state >> STRING_WIDTH_SHIFT & STRING_WIDTH_MASK;
    uint64_t length = MIN(word_at(string.header, at->string_length), MAX_CHARACTERS);
    uint64_t start = address + at->string_length;
    uint64_t data = address + (is_compact && (state & STRING_IS_ASCII) ? at->string_ascii_data
                                                                       : at->string_compact_data);
    /* An instance of a subclass keeps its characters elsewhere. */
    if (!is_compact && !cpython_read(codes->memory, data, &data, sizeof data))
        return NULL;
    if ((width != 1 && width != 2 && width != 4) ||
        !read_contents(codes, is_compact ? start : data, data, (length + 1) * width, contents))
        return NULL;

    GString *text = g_string_sized_new(length);
    struct cursor characters = data_of(contents);
    for (uint64_t i = 0; i < length; i++)
        g_string_append_unichar(text, cursor_unsigned(&characters, width));
    return g_string_free(text, FALSE);
}

/* Of a table too long to be copied, the last instructions have no line. */
static bool read_line_table(struct cpython_codes *codes, uint64_t address,
                            struct contents *contents)
{
    const struct cpython_layout *at = codes->layout;
    struct object bytes = {address};
    if (!read_object(codes, &bytes, at->bytes_data, KIND_BYTES))
        return false;
    uint64_t size = word_at(bytes.header, at->object_size);
    bool is_cut = size > RECIPE_LONGEST_RUN && !snapshot_is_live(codes->memory->snapshot);
    if (size > MAX_LINE_TABLE ||
        !read_contents(codes, address + at->object_size, address + at->bytes_data,
                       is_cut ? RECIPE_LONGEST_RUN : size, contents))
        return false;
    while (is_cut && contents->size > contents->data_offset) /* so that no entry is halved */
        is_cut = !(contents->bytes[--contents->size] & 128);
    return true;
}

/* Six bits to a byte, lowest first, with the sign in the lowest of all. */
static int32_t signed_varint(struct cursor bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0; bytes.left && shift < 32; shift += 6) {
        uint8_t byte = cursor_u8(&bytes);
        value |= (uint32_t)(byte & 63) << shift;
        if (!(byte & 64))
            break;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* As in CPython's Objects/locations.md. Only an entry's first byte has its top bit set. */
static GArray *decode_lines(const struct contents *table, uint32_t line)
{
    enum {
        ONE_LINE = 10, /* this form and the next two advance by 0, 1 and 2 */
        NO_COLUMNS = 13,
        LONG_FORM = 14,
        NO_LOCATION = 15,
    };
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct line_range));
    struct line_range entry = {0};
    for (struct cursor bytes = data_of(table); bytes.left;) {
        uint8_t first = cursor_u8(&bytes);
        if (!(first & 128))
            continue;
        unsigned form = first >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(bytes);
        else if (form >= ONE_LINE && form != NO_LOCATION)
            line += form - ONE_LINE;
        entry = (struct line_range){{entry.units.end, entry.units.end + (first & 7) + 1},
                                    form == NO_LOCATION ? 0 : line};
        struct line_range *last =
            lines->len ? &g_array_index(lines, struct line_range, lines->len - 1) : NULL;
        if (last && last->line == entry.line)
            last->units.end = entry.units.end;
        else
            g_array_append_val(lines, entry);
    }
    return lines;
}

static void fingerprint_fields(struct code *code, const struct object *object, size_t start,
                               size_t end)
{
    code_add_fingerprint(code, object->address + start, object->header + start, end - start);
}

/* What lies in the interpreter's own file is never freed, and needs no fingerprint. */
static void fingerprint_contents(const struct cpython_codes *codes, struct code *code,
                                 const struct contents *contents, size_t in_full)
{
    if (cpython_is_in_file(codes->memory, contents->address, contents->size))
        return;
    size_t end = MIN(contents->size, RECIPE_LONGEST_RUN);
    for (size_t at = 0, size; at < end; at += size) {
        size = at < in_full ? MIN(end - at, MAX_FINGERPRINT_PART) : end - at;
        code_add_fingerprint(code, contents->address + at, contents->bytes + at, size);
    }
}

static struct code_object *read_code(struct cpython_codes *codes, uint64_t address)
{
    const struct cpython_layout *at = codes->layout;
    struct object header = {address};
    if (!read_object(codes, &header, at->code_instructions, KIND_CODE))
        return NULL;
    g_auto(Contents) name_bytes = {0};
    g_auto(Contents) file_bytes = {0};
    g_auto(Contents) table = {0};
    g_autofree char *name = read_string(codes, word_at(header.header, at->code_name), &name_bytes);
    g_autofree char *file = read_string(codes, word_at(header.header, at->code_file), &file_bytes);
    if (!name || !file || !read_line_table(codes, word_at(header.header, at->code_lines), &table))
        return NULL;

    struct code *code = code_new(module_ref(find_function(codes, name, file)), LIFETIME_REGISTERED);
    fingerprint_fields(code, &header, at->code_first_line, at->code_lines + sizeof(uint64_t));
    fingerprint_contents(codes, code, &name_bytes, 0);
    fingerprint_contents(codes, code, &file_bytes, 0);
    fingerprint_contents(codes, code, &table, FULLY_FINGERPRINTED);

    struct code_object *object = g_new(struct code_object, 1);
    *object = (struct code_object){
        .code = code,
        .lines = decode_lines(&table, (uint32_t)word_at(header.header, at->code_first_line)),
        .units = (int64_t)word_at(header.header, at->object_size),
        .first_traceable =
            (int32_t)word_at(header.header, at->code_instructions - FIRST_TRACEABLE_DISTANCE),
        .can_await = (uint32_t)word_at(header.header, at->code_flags) & CODE_CAN_AWAIT,
        .starts_thread = g_str_equal(name, THREADS_FIRST_FUNCTION),
        .checked_in = codes->walks,
    };
    return object;
}

void cpython_codes_begin(struct cpython_codes *codes, const GArray *frames)
{
    codes->walks++;
    const struct snapshot *snapshot = codes->memory->snapshot;
    struct fingerprint_batch batch;
    fingerprint_batch_begin(&batch, source_process(codes->memory->source));
    for (guint i = 0; i < frames->len; i++) {
        uint64_t address = g_array_index(frames, struct cpython_frame, i).code;
        struct code_object *object = g_hash_table_lookup(codes->objects, GSIZE_TO_POINTER(address));
        if (!object || object->checked_in == codes->walks)
            continue;
        object->checked_in = codes->walks;
        if (snapshot_is_live(snapshot))
            fingerprint_batch_add(&batch, object->code);
        else
            object->code->is_broken = !cpython_copy_shows(codes->memory, object->code);
    }
    fingerprint_batch_check(&batch);
}

static const struct code_object *find_code(struct cpython_codes *codes, uint64_t address)
{
    struct code_object *object = g_hash_table_lookup(codes->objects, GSIZE_TO_POINTER(address));
    if (object && object->checked_in == codes->walks && !object->code->is_broken)
        return object;
    if (g_hash_table_size(codes->objects) >= MAX_REMEMBERED ||
        g_hash_table_size(codes->functions) >= MAX_REMEMBERED) {
        g_hash_table_remove_all(codes->objects);
        g_hash_table_remove_all(codes->functions);
    }
    object = read_code(codes, address);
    if (object)
        g_hash_table_insert(codes->objects, GSIZE_TO_POINTER(address), object);
    return object;
}

bool cpython_codes_locate(struct cpython_codes *codes, const struct cpython_frame *frame,
                          struct cpython_place *place)
{
    const struct code_object *object = find_code(codes, frame->code);
    /* Up to 3.12, a frame that has run nothing points just before its first instruction. */
    int64_t unit =
        (int64_t)(frame->instruction - frame->code - codes->layout->code_instructions) / CODE_UNIT;
    if (!object || unit < -1 || unit >= object->units)
        return false;
    const struct line_range *range = ranges_find(object->lines, MAX(unit, 0));
    bool has_started = frame->is_generator || unit >= object->first_traceable;
    *place =
        (struct cpython_place){has_started ? object->code->module : NULL, range ? range->line : 0,
                               object->can_await, object->starts_thread};
    return true;
}
