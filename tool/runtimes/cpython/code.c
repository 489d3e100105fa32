/*
 * A code object is freed with its last reference, and the next one often gets the same address,
 * with a name and a line table that reuse the old ones' addresses too. So what is remembered of one
 * is used only after its fingerprints, which include the text of all of those, have been asked
 * again: in the process if the thread stands still, and otherwise in what was copied at the sample.
 */
#include "runtimes/cpython/code.h"

#include "base/cursor.h"
#include "base/ranges.h"
#include "code/fingerprint_batch.h"
#include "code/script_functions.h"
#include "runtimes/cpython/lines.h"
#include "runtimes/cpython/thread_names.h"

enum {
    MAX_REMEMBERED = 1 << 16,
    MAX_CHARACTERS = 4096,
    MAX_LINE_TABLE = 64 << 20,
    FULLY_FINGERPRINTED = 4 * MAX_FINGERPRINT_PART, /* of a line table */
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

struct code_object {
    struct code *code;
    GArray *lines; /* of struct line_range, sorted */
    int64_t units, first_traceable;
    bool can_await, starts_thread;
    uint64_t checked_in; /* the walk for which its code's `is_broken` holds */
};

struct cpython_codes {
    struct sampled_memory *memory;
    const struct cpython_layout *layout;
    GHashTable *objects;   /* by address */
    GHashTable *functions; /* a set */
    uint64_t types[KIND_COUNT];
    uint64_t walks;
};

static void free_object(struct code_object *object)
{
    code_unref(object->code);
    g_array_unref(object->lines);
    g_free(object);
}

struct cpython_codes *cpython_codes_new(struct sampled_memory *memory,
                                        const struct cpython_layout *layout)
{
    struct cpython_codes *codes = g_new(struct cpython_codes, 1);
    *codes =
        (struct cpython_codes){memory,
                               layout,
                               g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_object),
                               script_functions_new(),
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
    /* A copy that was made by way of a tagged pointer lacks the first byte. */
    size_t from = codes->layout->object_type;
    bool is_read = (kind == KIND_CODE ? sampled_read : sampled_read_constant)(
        codes->memory, object->address + from, object->header + from, size - from);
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
           sampled_read_constant(codes->memory, start, contents->bytes, contents->size);
}

static char *read_string(struct cpython_codes *codes, uint64_t address, struct contents *contents)
{
    const struct cpython_layout *at = codes->layout;
    struct object string = {address};
    if (!read_object(codes, &string, at->string_ascii_data, KIND_STRING))
        return NULL;
    uint8_t form = cpython_string_form(at, string.header);
    bool is_compact = form & STRING_IS_COMPACT;
    size_t width = form & STRING_WIDTH_MASK;
    uint64_t length = MIN(word_at(string.header, at->string_length), MAX_CHARACTERS);
    uint64_t start = address + at->string_length;
    uint64_t data = address + (is_compact && (form & STRING_IS_ASCII) ? at->string_ascii_data
                                                                      : at->string_compact_data);
    /* An instance of a subclass keeps its characters elsewhere. */
    if (!is_compact && !sampled_read(codes->memory, data, &data, sizeof data))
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
static GArray *read_lines(struct cpython_codes *codes, const struct object *code,
                          struct contents *contents)
{
    const struct cpython_layout *at = codes->layout;
    struct object bytes = {word_at(code->header, at->code_lines)};
    if (!read_object(codes, &bytes, at->bytes_data, KIND_BYTES))
        return NULL;
    uint64_t size = word_at(bytes.header, at->object_size);
    bool is_cut = size > RECIPE_LONGEST_RUN && !snapshot_is_live(codes->memory->snapshot);
    if (size > MAX_LINE_TABLE ||
        !read_contents(codes, bytes.address + at->object_size, bytes.address + at->bytes_data,
                       is_cut ? RECIPE_LONGEST_RUN : size, contents))
        return NULL;
    return cpython_decode_lines(at->minor, data_of(contents), is_cut,
                                (uint32_t)word_at(code->header, at->code_first_line));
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
    if (sampled_is_in_file(codes->memory, contents->address, contents->size))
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
    GArray *lines = name && file ? read_lines(codes, &header, &table) : NULL;
    if (!lines)
        return NULL;

    struct module *function = script_function(codes->functions, FRAME_INTERPRETED, name, file);
    struct code *code = code_new(module_ref(function), LIFETIME_REGISTERED);
    fingerprint_fields(code, &header, at->code_first_line, at->code_lines + sizeof(uint64_t));
    fingerprint_contents(codes, code, &name_bytes, 0);
    fingerprint_contents(codes, code, &file_bytes, 0);
    fingerprint_contents(codes, code, &table, FULLY_FINGERPRINTED);

    bool is_old = cpython_has_frame_objects(at);
    struct code_object *object = g_new(struct code_object, 1);
    *object = (struct code_object){
        .code = code,
        .lines = lines,
        .units = is_old ? INT32_MAX : (int64_t)word_at(header.header, at->object_size),
        .first_traceable = is_old ? -1 : (int32_t)word_at(header.header, at->code_first_traceable),
        .can_await = (uint32_t)word_at(header.header, at->code_flags) & CODE_CAN_AWAIT,
        .starts_thread =
            g_str_equal(name, is_old ? THREADS_FIRST_FUNCTION : "Thread." THREADS_FIRST_FUNCTION),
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
            object->code->is_broken = !sampled_copy_shows(codes->memory, object->code);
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

/* Up to 3.12, a frame that has run nothing is at -1. */
static int64_t find_unit(struct cpython_codes *codes, const struct cpython_frame *frame,
                         const struct code_object *object)
{
    const struct cpython_layout *at = codes->layout;
    if (cpython_has_frame_objects(at)) {
        int32_t last = (int32_t)frame->instruction;
        return at->minor < 10 && last > 0 ? last / CODE_UNIT : last;
    }
    int64_t unit = (int64_t)(frame->instruction - frame->code - at->code_instructions) / CODE_UNIT;
    if (frame->copy == 0 || (unit >= 0 && unit < object->units))
        return unit;
    uint64_t copies = sampled_word(codes->memory, frame->code + at->code_copies);
    uint64_t copy = sampled_word(codes->memory, copies + (frame->copy + UINT64_C(1)) * WORD_SIZE);
    return (int64_t)(frame->instruction - copy) / CODE_UNIT;
}

bool cpython_codes_locate(struct cpython_codes *codes, const struct cpython_frame *frame,
                          struct cpython_place *place)
{
    const struct code_object *object = find_code(codes, frame->code);
    if (!object)
        return false;
    int64_t unit = find_unit(codes, frame, object);
    if (unit < -1 || unit >= object->units)
        return false;
    const struct line_range *range = ranges_find(object->lines, MAX(unit, 0));
    bool has_started = frame->is_generator || unit >= object->first_traceable;
    *place =
        (struct cpython_place){has_started ? object->code->module : NULL, range ? range->line : 0,
                               object->can_await, object->starts_thread};
    return true;
}
