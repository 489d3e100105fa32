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
    .thread_next = 8, .frame_instruction = 56, .code_file = 112, .code_name = 128,             \
    .code_lines = 136, .code_flags = 48, .object_type = 8, .object_size = 16, .type_name = 24, \
    .type_flags = 168, .bytes_data = 32, .string_length = 16, .string_state = 32

#define OFFSETS_BEFORE_3_13 \
    .runtime_interpreters = 40, .interpreter_next = 0, .thread_current = 56, .has_cframes = true

#define OFFSETS_SINCE_3_12                                                          \
    .frame_previous = 8, .frame_code = 0, .frame_owner = 70, .code_first_line = 68, \
    .string_ascii_data = 40, .string_compact_data = 56

enum {
    SHARED_KEYS_SINCE_3_12 = 880 /* which the table of offsets leaves out */
};

static const struct cpython_layout layout_3_11 = {
    COMMON_OFFSETS,
    OFFSETS_BEFORE_3_13,
    .interpreter_threads = 16,
    .thread_id = 152,
    .thread_interpreter = 16,
    .interpreter_runtime = 40,
    .runtime_running = 576,
    .cframe_current = 8,
    .cframe_previous = 16,
    .frame_previous = 48,
    .frame_code = 32,
    .frame_is_entry = 68,
    .frame_owner = 69,
    .code_first_line = 72,
    .code_instructions = 184,
    .string_ascii_data = 48,
    .string_compact_data = 72,
    .type_shared_keys = 872,
    .own_values = VALUES_BEHIND_POINTER,
};

static const struct cpython_layout layout_3_12 = {
    COMMON_OFFSETS,
    OFFSETS_BEFORE_3_13,
    OFFSETS_SINCE_3_12,
    .interpreter_threads = 72,
    .thread_id = 136,
    .cframe_current = 0,
    .cframe_previous = 8,
    .code_instructions = 192,
    .type_shared_keys = SHARED_KEYS_SINCE_3_12,
    .own_values = VALUES_IN_PLACE_OF_DICT,
};

/* Only a guess at what to copy, until the build's own table has been read. */
static const struct cpython_layout layout_3_13 = {
    COMMON_OFFSETS,       OFFSETS_SINCE_3_12,       .thread_id = 152,
    .thread_current = 72, .code_instructions = 200,
};

const struct cpython_layout *const cpython_usual_layouts[] = {&layout_3_11, &layout_3_12,
                                                              &layout_3_13, NULL};

/* 3.13's _Py_DebugOffsets. */
struct debug_offsets {
    uint64_t cookie, version, free_threaded;
    struct {
        uint64_t size, finalizing, interpreters;
    } runtime;
    struct {
        uint64_t size, id, next, threads, others[9];
    } interpreter;
    struct {
        uint64_t size, previous, next, interpreter, current_frame, id, others[3];
    } thread;
    struct {
        uint64_t size, previous, code, instruction, locals, owner;
    } frame;
    struct {
        uint64_t size, file, name, qualified_name, lines, first_line, argument_count, others[2],
            instructions;
    } code;
    struct {
        uint64_t size, type;
    } object;
    struct {
        uint64_t size, name, repr, flags;
    } type;
    uint64_t tuple[3], list[3], dictionary[3], real[2], integer[3];
    struct {
        uint64_t size, length, data;
    } bytes;
    struct {
        uint64_t size, state, length, ascii_size;
    } string;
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
                                  at->frame_owner};
    const uint16_t in_objects[] = {
        at->code_file,         at->code_name,    at->code_lines,        at->code_first_line,
        at->code_instructions, at->object_type,  at->object_size,       at->bytes_data,
        at->string_length,     at->string_state, at->string_ascii_data, at->string_compact_data,
        at->code_flags};
    const uint16_t in_threads[] = {at->thread_next, at->thread_id, at->thread_current};
    return all_fit(in_threads, G_N_ELEMENTS(in_threads), CPYTHON_MAX_OBJECT_HEADER) &&
           all_fit(in_frames, G_N_ELEMENTS(in_frames), CPYTHON_MAX_FRAME_HEADER) &&
           all_fit(in_objects, G_N_ELEMENTS(in_objects), CPYTHON_MAX_OBJECT_HEADER) &&
           at->string_length < at->string_ascii_data && at->object_size < at->bytes_data &&
           at->code_first_line < at->code_file && at->code_file < at->code_name &&
           at->code_name < at->code_lines &&
           at->code_lines + 3 * sizeof(uint64_t) <= at->code_instructions;
}

static bool read_debug_offsets(const struct source *source, uint64_t version,
                               struct cpython_layout *layout)
{
    struct debug_offsets table;
    if (!read_variable(source, "_PyRuntime", &table, sizeof table) || table.version != version)
        return false;
    *layout = (struct cpython_layout){
        .runtime_interpreters = table.runtime.interpreters,
        .interpreter_next = table.interpreter.next,
        .interpreter_threads = table.interpreter.threads,
        .thread_next = table.thread.next,
        .thread_id = table.thread.id,
        .thread_current = table.thread.current_frame,
        .frame_previous = table.frame.previous,
        .frame_code = table.frame.code,
        .frame_instruction = table.frame.instruction,
        .frame_owner = table.frame.owner,
        .code_file = table.code.file,
        .code_name = table.code.qualified_name,
        .code_lines = table.code.lines,
        .code_first_line = table.code.first_line,
        .code_flags = table.code.argument_count - sizeof(int32_t),
        .code_instructions = table.code.instructions,
        .object_type = table.object.type,
        .object_size = table.bytes.length,
        .type_name = table.type.name,
        .type_flags = table.type.flags,
        .type_shared_keys = SHARED_KEYS_SINCE_3_12,
        .own_values = VALUES_INLINE,
        .bytes_data = table.bytes.data,
        .string_length = table.string.length,
        .string_state = table.string.state,
        .string_ascii_data = table.string.ascii_size,
        .string_compact_data = table.string.ascii_size + 2 * sizeof(uint64_t),
    };
    return is_bounded(layout);
}

bool cpython_layout_find(struct source *source, struct cpython_layout *layout)
{
    uint64_t version = 0;
    bool has_version = read_variable(source, "Py_Version", &version, sizeof version);
    unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff;
    /* The variable came with 3.11. An older version is known only by its file's name. */
    int named = version_after("python(?=\\d\\.\\d[^/]*$)", source->library->module->path);
    int older = named < VERSION(3, 11) ? named : NO_VERSION;
    if (!runtime_admits(&cpython_runtime, has_version ? (int)VERSION(major, minor) : older, source))
        return false;
    if (minor < 13) {
        *layout = minor == 11 ? layout_3_11 : layout_3_12;
        return true;
    }
    if (read_debug_offsets(source, version, layout))
        return true;
    source_notice(source,
                  "this CPython 3.13 is shown as native code: its table of offsets is damaged");
    return false;
}
