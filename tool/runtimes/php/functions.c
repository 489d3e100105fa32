/*
 * A request's functions are freed when it ends, and the next request puts others at the very same
 * addresses. So what is remembered of one counts only after its fingerprints, which include the
 * text of its names, have been asked again: in the process if the thread stands still, and
 * otherwise in what was copied at the sample.
 */
#include "runtimes/php/functions.h"

#include "code/fingerprint_batch.h"
#include "code/script_functions.h"
#include "runtimes/php/frames.h"

enum {
    MAX_REMEMBERED = 1 << 16,
    MAX_REMEMBERED_LINES = 1 << 20,
    MAX_NAME = 4096,
};

struct php_functions {
    struct sampled_memory *memory;
    const struct php_layout *layout;
    struct php_segments *segments;
    GHashTable *by_address, *modules;
    uint64_t walks, line_count;
};

static void free_function(struct php_function *function)
{
    g_free(function->name);
    g_free(function->file);
    code_unref(function->prints);
    g_hash_table_unref(function->lines);
    g_free(function);
}

struct php_functions *php_functions_new(struct sampled_memory *memory,
                                        const struct php_layout *layout,
                                        struct php_segments *segments)
{
    struct php_functions *functions = g_new(struct php_functions, 1);
    *functions = (struct php_functions){
        memory, layout, segments,
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_function),
        script_functions_new()};
    return functions;
}

void php_functions_free(struct php_functions *functions)
{
    g_hash_table_unref(functions->by_address);
    g_hash_table_unref(functions->modules);
    g_free(functions);
}

/*
 * BPF cannot copy a shared page that this process has not touched, and a worker may never touch
 * the names of what another has compiled. Those stay as they are until opcache is reset.
 */
static bool read_bytes(struct php_functions *functions, uint64_t address, void *bytes, size_t size)
{
    return sampled_read_constant(functions->memory, address, bytes, size) ||
           (!snapshot_is_live(functions->memory->snapshot) &&
            php_segment_at(functions->segments, address) &&
            process_read_all(source_process(functions->memory->source), address, bytes, size));
}

/* Up to the first zero byte, with which the name of an anonymous class hides its remainder. */
static char *read_string(struct php_functions *functions, uint64_t address, struct code *prints)
{
    uint8_t string[STRING_TEXT + MAX_NAME];
    if (!read_bytes(functions, address, string, STRING_TEXT) ||
        (string[STRING_TYPE] & TYPE_MASK) != TYPE_STRING)
        return NULL;
    size_t length = MIN(php_word(string, STRING_LENGTH), MAX_NAME);
    if (!read_bytes(functions, address + STRING_TEXT, string + STRING_TEXT, length))
        return NULL;
    code_add_fingerprint(prints, address + STRING_LENGTH, string + STRING_LENGTH,
                         WORD_SIZE + length);
    const char *text = (const char *)string + STRING_TEXT;
    return g_utf8_make_valid(text, (gssize)strnlen(text, length));
}

static char *read_class_name(struct php_functions *functions, uint64_t class, struct code *prints)
{
    uint64_t name;
    if (!read_bytes(functions, class + CLASS_NAME, &name, sizeof name))
        return NULL;
    code_add_fingerprint(prints, class + CLASS_NAME, &name, sizeof name);
    return read_string(functions, name, prints);
}

/* Before 8.4 all closures have one name, and since then one that spells out all that is around. */
static char *read_name(struct php_functions *functions, const uint8_t *head,
                       const struct php_function *function)
{
    uint64_t address = php_word(head, FUNCTION_NAME), class = php_word(head, FUNCTION_CLASS);
    if (!address)
        return g_strdup("{main}");
    g_autofree char *name = read_string(functions, address, function->prints);
    if (name && !function->is_internal && strstr(name, "{closure")) {
        g_autofree char *file = g_path_get_basename(function->file);
        return g_strdup_printf("{closure:%s:%u}", file, function->first_line);
    }
    if (!name || !class)
        return g_steal_pointer(&name);
    g_autofree char *class_name = read_class_name(functions, class, function->prints);
    return class_name ? g_strconcat(class_name, "::", name, NULL) : NULL;
}

static uint32_t number_at(const uint8_t *bytes, size_t offset)
{
    uint32_t number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

static bool read_internal(struct php_functions *functions, uint64_t address,
                          struct php_function *function)
{
    uint64_t field = address + functions->layout->handler;
    if (!read_bytes(functions, field, &function->handler, WORD_SIZE))
        return false;
    code_add_fingerprint(function->prints, field, &function->handler, WORD_SIZE);
    function->file = g_strdup(INTERNAL_PATH);
    return true;
}

static bool read_user(struct php_functions *functions, uint64_t address,
                      struct php_function *function)
{
    const struct php_layout *at = functions->layout;
    uint8_t bytes[MAX_FUNCTION_SIZE];
    size_t size = php_function_size(at);
    if (!read_bytes(functions, address, bytes, size))
        return false;
    code_add_fingerprint(function->prints, address + at->opline_count, bytes + at->opline_count,
                         at->oplines + WORD_SIZE - at->opline_count);
    code_add_fingerprint(function->prints, address + at->file, bytes + at->file, size - at->file);
    uint64_t oplines = php_word(bytes, at->oplines), count = number_at(bytes, at->opline_count);
    function->oplines = (struct range){oplines, oplines + count * OPLINE_SIZE};
    function->first_line = number_at(bytes, at->file + WORD_SIZE);
    function->last_line = number_at(bytes, size - sizeof(uint32_t));
    function->file = read_string(functions, php_word(bytes, at->file), function->prints);
    return function->file;
}

static bool read_function(struct php_functions *functions, uint64_t address,
                          struct php_function *function)
{
    uint8_t head[FUNCTION_HEAD];
    if (!read_bytes(functions, address, head, sizeof head))
        return false;
    code_add_fingerprint(function->prints, address, head, sizeof head);
    uint8_t type = head[FUNCTION_TYPE];
    function->is_internal = type == TYPE_INTERNAL;
    if (type != TYPE_INTERNAL && type != TYPE_USER && type != TYPE_EVAL)
        return false;
    if (!function->is_internal && (number_at(head, FUNCTION_FLAGS) & FUNCTION_IS_TRAMPOLINE))
        return true; /* it is about to become __call() */
    if (!(function->is_internal ? read_internal : read_user)(functions, address, function))
        return false;
    if (function->is_internal && !php_word(head, FUNCTION_NAME))
        return true;
    function->name = read_name(functions, head, function);
    if (!function->name)
        return false;
    module_unref(function->prints->module);
    function->prints->module = module_ref(
        script_function(functions->modules, FRAME_INTERPRETED, function->name, function->file));
    return true;
}

void php_functions_begin(struct php_functions *functions, const GArray *frames)
{
    functions->walks++;
    if (g_hash_table_size(functions->by_address) >= MAX_REMEMBERED ||
        g_hash_table_size(functions->modules) >= MAX_REMEMBERED ||
        functions->line_count >= MAX_REMEMBERED_LINES) {
        g_hash_table_remove_all(functions->by_address);
        g_hash_table_remove_all(functions->modules);
        functions->line_count = 0;
    }
    struct fingerprint_batch batch;
    fingerprint_batch_begin(&batch, source_process(functions->memory->source));
    for (guint i = 0; i < frames->len; i++) {
        uint64_t address = g_array_index(frames, struct php_frame, i).function_address;
        struct php_function *function =
            g_hash_table_lookup(functions->by_address, GSIZE_TO_POINTER(address));
        if (!function || function->checked_in == functions->walks)
            continue;
        function->checked_in = functions->walks;
        if (snapshot_is_live(functions->memory->snapshot))
            fingerprint_batch_add(&batch, function->prints);
        else
            function->prints->is_broken = !sampled_copy_shows(functions->memory, function->prints);
    }
    fingerprint_batch_check(&batch);
}

struct php_function *php_function_at(struct php_functions *functions, uint64_t address)
{
    struct php_function *function =
        g_hash_table_lookup(functions->by_address, GSIZE_TO_POINTER(address));
    if (function && function->checked_in == functions->walks && !function->prints->is_broken)
        return function;
    function = g_new(struct php_function, 1);
    *function = (struct php_function){
        .prints =
            code_new(module_ref(functions->memory->source->library->module), LIFETIME_REGISTERED),
        .lines = g_hash_table_new(NULL, NULL),
        .checked_in = functions->walks,
    };
    if (!read_function(functions, address, function)) {
        free_function(function);
        return NULL;
    }
    g_hash_table_insert(functions->by_address, GSIZE_TO_POINTER(address), function);
    return function;
}

/*
 * A recipe cannot follow a register, so a copy lacks the opline that was running. The process may
 * be asked later, as long as it still has the same function there.
 */
static uint32_t read_line(struct php_functions *functions, struct php_function *function,
                          uint64_t address)
{
    const struct process *process = source_process(functions->memory->source);
    uint32_t line;
    if (!PROCESS_READ(process, address, &line))
        return 0;
    bool is_same = snapshot_is_live(functions->memory->snapshot) ||
                   code_is_unchanged(function->prints, process);
    function->prints->is_broken = false; /* for this walk's moment, it is still right */
    return is_same ? line : 0;
}

uint32_t php_function_line(struct php_functions *functions, struct php_function *function,
                           uint64_t opline)
{
    if (function->first_line == function->last_line)
        return function->first_line;
    if (!range_holds(function->oplines, opline) || (opline - function->oplines.start) % OPLINE_SIZE)
        return 0;
    uint32_t line =
        GPOINTER_TO_UINT(g_hash_table_lookup(function->lines, GSIZE_TO_POINTER(opline)));
    const struct heap_copy *heap = functions->memory->snapshot->heap;
    uint32_t copied;
    if (heap && heap_read(heap, opline + OPLINE_LINE, &copied, sizeof copied) == sizeof copied)
        line = copied;
    if (!line)
        line = read_line(functions, function, opline + OPLINE_LINE);
    if (line < function->first_line || line > function->last_line)
        return 0;
    functions->line_count +=
        g_hash_table_insert(function->lines, GSIZE_TO_POINTER(opline), GUINT_TO_POINTER(line));
    return line;
}

struct module *php_function_module(struct php_functions *functions,
                                   const struct php_function *function, bool is_compiled)
{
    return is_compiled
               ? script_function(functions->modules, FRAME_JIT, function->name, function->file)
               : function->prints->module;
}
