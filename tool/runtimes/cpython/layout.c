/*
 * The offsets are those of CPython's Include/internal headers on a 64-bit system, which do not
 * change within a minor version. Since 3.13, _PyRuntime starts with a table of them.
 *
 * All of this is read from the file, since a short-lived process is gone before its samples are.
 */
#include "runtimes/cpython/layout.h"

#include "elf/elf_module.h"
#include "runtimes/runtime.h"

extern const struct runtime cpython_runtime;

#define COMMON_OFFSETS                                                                         \
    .thread_next = 8, .object_type = 8, .object_size = 16, .type_name = 24, .type_flags = 168, \
    .bytes_data = 32, .string_length = 16, .string_state = 32, .string_form_shift = 2

#define OFFSETS_BEFORE_3_11                                                                        \
    .runtime_interpreters = 32, .interpreter_threads = 8, .thread_id = 176,                        \
    .interpreter_runtime = 16, .runtime_running = 568, .thread_current = 24, .frame_previous = 24, \
    .frame_code = 32, .code_flags = 36, .code_first_line = 40, .code_file = 104, .code_name = 112, \
    .code_lines = 120, .code_instructions = 128

#define OFFSETS_BEFORE_3_12 \
    .thread_interpreter = 16, .string_ascii_data = 48, .string_compact_data = 72

#define OFFSETS_SINCE_3_11 \
    .frame_instruction = 56, .code_file = 112, .code_name = 128, .code_lines = 136, .code_flags = 48

#define OFFSETS_WITH_CFRAMES \
    .runtime_interpreters = 40, .thread_current = 56, .frame_locals = 72, .has_cframes = true

#define OFFSETS_SINCE_3_12                                                                \
    .frame_previous = 8, .frame_code = 0, .code_first_line = 68, .string_ascii_data = 40, \
    .string_compact_data = 56

static const struct cpython_layout layout_3_9 = {
    9,
    COMMON_OFFSETS,
    OFFSETS_BEFORE_3_11,
    OFFSETS_BEFORE_3_12,
    .frame_owner = 96,
    .frame_instruction = 104,
    .frame_locals = 360,
};

static const struct cpython_layout layout_3_10 = {
    10,
    COMMON_OFFSETS,
    OFFSETS_BEFORE_3_11,
    OFFSETS_BEFORE_3_12,
    .frame_depth = 80,
    .frame_owner = 88,
    .frame_instruction = 96,
    .frame_locals = 352,
};

static const struct cpython_layout layout_3_11 = {
    11,
    COMMON_OFFSETS,
    OFFSETS_BEFORE_3_12,
    OFFSETS_SINCE_3_11,
    OFFSETS_WITH_CFRAMES,
    .interpreter_threads = 16,
    .thread_id = 152,
    .interpreter_runtime = 40,
    .runtime_running = 576,
    .cframe_current = 8,
    .cframe_previous = 16,
    .frame_previous = 48,
    .frame_code = 32,
    .frame_is_entry = 68,
    .frame_owner = 69,
    .code_first_line = 72,
    .code_first_traceable = 168,
    .code_instructions = 184,
    .type_shared_keys = 872,
};

static const struct cpython_layout layout_3_12 = {
    12,
    COMMON_OFFSETS,
    OFFSETS_SINCE_3_11,
    OFFSETS_WITH_CFRAMES,
    OFFSETS_SINCE_3_12,
    .interpreter_threads = 72,
    .thread_id = 136,
    .cframe_current = 0,
    .cframe_previous = 8,
    .frame_owner = 70,
    .code_first_traceable = 176,
    .code_instructions = 192,
    .type_shared_keys = 880,
};

/* These two are only guesses at what to copy, until the build's own table has been read. */
static const struct cpython_layout layout_3_13 = {
    13,
    COMMON_OFFSETS,
    OFFSETS_SINCE_3_11,
    OFFSETS_SINCE_3_12,
    .thread_id = 152,
    .thread_current = 72,
    .frame_owner = 70,
    .code_instructions = 200,
};

static const struct cpython_layout layout_3_14 = {
    14,
    COMMON_OFFSETS,
    OFFSETS_SINCE_3_11,
    OFFSETS_SINCE_3_12,
    .thread_id = 152,
    .thread_current = 72,
    .frame_owner = 74,
    .code_instructions = 208,
};

/* What is copied for 3.9 takes in 3.10. No key leads to a thread's state in 3.15. */
const struct cpython_layout *const cpython_usual_layouts[] = {
    &layout_3_9, &layout_3_11, &layout_3_12, &layout_3_13, &layout_3_14, NULL};

/*
 * _Py_DebugOffsets is a row of words in sections. Each release has lengthened some of those, as a
 * rule at their ends.
 */
enum section {
    HEADER,
    RUNTIME,
    INTERPRETER,
    THREAD,
    EXCEPTIONS,
    FRAME,
    CODE,
    OBJECT,
    TYPE,
    HEAP_TYPE,
    CONTAINERS_AND_NUMBERS,
    BYTES,
    STRING,
    SECTIONS
};

enum {
    FIRST_WITH_TABLE = 13,
    MAX_TABLE_WORDS = 128,
};

static const uint8_t section_words[][SECTIONS] = {
    {3, 3, 13, 9, 0, 6, 10, 2, 4, 0, 14, 3, 4},
    {3, 3, 16, 9, 0, 8, 11, 2, 4, 0, 18, 3, 4},
    {3, 3, 16, 16, 1, 8, 11, 2, 6, 2, 18, 3, 5},
};

static bool read_variable(const struct source *source, const char *name, void *value, size_t size)
{
    struct module *module = source->library->module;
    uint64_t address = elf_module_symbol(module, name);
    struct cursor found = elf_loaded_bytes(elf_module_handle(module), address, size, 0);
    return address && found.left == size && cursor_copy(&found, value, size);
}

static bool all_fit(const uint16_t *offsets, size_t count, size_t room)
{
    while (count > 0 && offsets[count - 1] + sizeof(uint64_t) <= room)
        count--;
    return count == 0;
}

static bool is_bounded(const struct cpython_layout *at)
{
    const uint16_t in_frames[] = {at->frame_previous, at->frame_code, at->frame_instruction,
                                  at->frame_owner, at->frame_copy};
    const uint16_t in_objects[] = {
        at->code_file,       at->code_name,           at->code_lines,
        at->code_first_line, at->code_instructions,   at->object_type,
        at->object_size,     at->bytes_data,          at->string_length,
        at->string_state,    at->string_ascii_data,   at->string_compact_data,
        at->code_flags,      at->code_first_traceable};
    const uint16_t in_threads[] = {at->thread_next, at->thread_id, at->thread_current};
    return all_fit(in_threads, G_N_ELEMENTS(in_threads), CPYTHON_MAX_OBJECT_HEADER) &&
           all_fit(in_frames, G_N_ELEMENTS(in_frames), CPYTHON_MAX_FRAME_HEADER) &&
           all_fit(in_objects, G_N_ELEMENTS(in_objects), CPYTHON_MAX_OBJECT_HEADER) &&
           at->object_type >= sizeof(uint64_t) && at->object_type < at->object_size &&
           at->object_size == at->string_length && at->object_size < at->code_first_line &&
           at->string_length < at->string_ascii_data && at->object_size < at->bytes_data &&
           at->code_first_line < at->code_file && at->code_file < at->code_name &&
           at->code_name < at->code_lines && at->code_lines < at->code_first_traceable &&
           at->code_first_traceable < at->code_instructions;
}

/* What the table leaves out lies at a known distance from what it has. */
static void fill_gaps(struct cpython_layout *at)
{
    enum {
        FLAGS_TO_KEYS = 712
    };
    at->code_first_traceable = (at->code_copies ?: at->code_instructions) - 2 * sizeof(uint64_t);
    at->string_compact_data = at->string_ascii_data + 2 * sizeof(uint64_t);
    if (!at->type_shared_keys)
        at->type_shared_keys = at->type_flags + FLAGS_TO_KEYS;
    /* Without the GIL, 3.14 gave the bits that say whether a string is interned their own byte. */
    if (at->minor >= 14 && cpython_extra_header(at))
        at->string_state++;
    else
        at->string_form_shift = layout_3_13.string_form_shift;
}

static bool read_debug_offsets(const struct source *source, uint64_t version, unsigned minor,
                               struct cpython_layout *layout)
{
    if (minor - FIRST_WITH_TABLE >= G_N_ELEMENTS(section_words))
        return false;
    uint64_t table[MAX_TABLE_WORDS];
    const uint64_t *in[SECTIONS], *next = table;
    for (int section = 0; section < SECTIONS; section++) {
        in[section] = next;
        next += section_words[minor - FIRST_WITH_TABLE][section];
    }
    if (!read_variable(source, "_PyRuntime", table, (next - table) * sizeof *table) ||
        in[HEADER][1] != version)
        return false;
    *layout = (struct cpython_layout){
        .minor = minor,
        .runtime_interpreters = in[RUNTIME][2],
        .interpreter_next = in[INTERPRETER][2],
        .interpreter_threads = in[INTERPRETER][3],
        .thread_next = in[THREAD][2],
        .thread_current = in[THREAD][4],
        .thread_id = in[THREAD][minor < 15 ? 5 : 8],
        .frame_previous = in[FRAME][1],
        .frame_code = in[FRAME][2],
        .frame_instruction = in[FRAME][3],
        .frame_locals = in[FRAME][4],
        .frame_owner = in[FRAME][5],
        .frame_copy = minor < 14 ? 0 : in[FRAME][7],
        .code_file = in[CODE][1],
        .code_name = in[CODE][3],
        .code_lines = in[CODE][4],
        .code_first_line = in[CODE][5],
        .code_flags = in[CODE][6] - sizeof(int32_t), /* before the count of arguments */
        .code_instructions = in[CODE][9],
        .code_copies = minor < 14 ? 0 : in[CODE][10],
        .object_type = in[OBJECT][1],
        .type_name = in[TYPE][1],
        .type_flags = in[TYPE][3],
        .type_shared_keys = minor < 15 ? 0 : in[HEAP_TYPE][1],
        .object_size = in[BYTES][1],
        .bytes_data = in[BYTES][2],
        .string_state = in[STRING][1],
        .string_length = in[STRING][2],
        .string_ascii_data = in[STRING][3],
    };
    fill_gaps(layout);
    return is_bounded(layout);
}

/* Py_Version came with 3.11. Before that, a function that was new in a release tells it. */
static int older_version(const struct source *source)
{
    if (source_symbol(source, "Py_IsNone"))
        return source_symbol(source, "PyType_GetName") ? NO_VERSION : VERSION(3, 10);
    if (source_symbol(source, "PyFrame_GetBack"))
        return VERSION(3, 9);
    int named = version_after("python(?=\\d\\.\\d[^/]*$)", source->library->module->path);
    return named < VERSION(3, 9) ? named : NO_VERSION;
}

bool cpython_layout_find(struct source *source, struct cpython_layout *layout)
{
    enum {
        RELEASE_CANDIDATE = 0xc0
    };
    static const struct cpython_layout *const built_in[] = {
        [9] = &layout_3_9, &layout_3_10, &layout_3_11, &layout_3_12};
    uint64_t exact = 0;
    bool is_exact = read_variable(source, "Py_Version", &exact, sizeof exact);
    int version =
        is_exact ? (int)VERSION(exact >> 24 & 0xff, exact >> 16 & 0xff) : older_version(source);
    if (!runtime_admits(&cpython_runtime, version, source))
        return false;
    unsigned minor = version - VERSION(3, 0);
    const char *fault = NULL;
    if (is_exact && (exact & 0xff) < RELEASE_CANDIDATE)
        fault = "it is an alpha or a beta, and its structures may be other than the release's";
    else if (minor < FIRST_WITH_TABLE)
        *layout = *built_in[minor];
    else if (!read_debug_offsets(source, exact, minor, layout))
        fault = "its table of offsets is damaged";
    if (fault)
        source_notice(source, "this CPython 3.%u is shown as native code: %s", minor, fault);
    return !fault;
}
