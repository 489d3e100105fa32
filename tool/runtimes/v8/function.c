#include "runtimes/v8/function.h"

enum {
    FUNCTION_DATA = 8,
    DEBUG_INFO_SCRIPT = 24,
    INTERPRETER_DATA_BYTECODE = 8,
    UNCOMPILED_NAME = 8,
    UNCOMPILED_START = 16,

    /* From objects/scope-info.tq. */
    SCOPE_FLAGS = 8,
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_FIXED_START = 32, /* in releases whose variables come later than this */
    MAX_INLINE_LOCALS = 75,
    HAS_CLASS_VARIABLE = 1 << 10,
    HAS_FUNCTION_NAME = 3 << 12,
    HAS_INFERRED_NAME = 1 << 14,
};

static struct v8_object script_of(struct v8_reader *reader, const struct v8_object *function)
{
    struct v8_object script = v8_follow(reader, function, reader->layout.function_script);
    return script.type == reader->layout.debug_info_type
               ? v8_follow(reader, &script, DEBUG_INFO_SCRIPT)
               : script;
}

/* Among those of its script. The top level is the first. */
static uint32_t number_of(const struct v8_reader *reader, const struct v8_object *function)
{
    return v8_field(function, reader->layout.function_flags) >> 32;
}

uint64_t v8_function_id(struct v8_reader *reader, const struct v8_object *function)
{
    struct v8_object script = script_of(reader, function);
    return function->type == reader->layout.function_type &&
                   script.type == reader->layout.script_type
               ? (uint64_t)v8_script_id(&script) << 32 | number_of(reader, function)
               : 0;
}

struct v8_object v8_bytecode_of(struct v8_reader *reader, const struct v8_object *holder)
{
    const struct v8_layout *layout = &reader->layout;
    struct v8_object data =
        holder->type == layout->function_type ? v8_follow(reader, holder, FUNCTION_DATA) : *holder;
    if (data.type == layout->code_type)
        data = v8_follow(reader, &data, layout->release->code_data);
    if (data.type == layout->interpreter_data_type)
        data = v8_follow(reader, &data, INTERPRETER_DATA_BYTECODE);
    return data.type == layout->bytecode_type ? data : (struct v8_object){.type = V8_UNREADABLE};
}

/* One that has none of its own has that of what it was assigned to. */
static char *choose_name(struct v8_reader *reader, uint64_t own, uint64_t inferred)
{
    g_autofree char *name = v8_text(reader, own);
    return name && *name ? g_steal_pointer(&name) : v8_text(reader, inferred) ?: g_strdup("");
}

static void read_scope(struct v8_reader *reader, const struct v8_object *scope,
                       struct v8_function *result)
{
    /* A small integer in some releases, and a plain one in others. */
    uint32_t flags = v8_field(scope, SCOPE_FLAGS) | v8_integer(v8_field(scope, SCOPE_FLAGS));
    uint64_t locals = (uint32_t)v8_integer(v8_field(scope, SCOPE_LOCAL_COUNT));
    uint64_t skipped =
        (locals < MAX_INLINE_LOCALS ? locals : 1) + locals + !!(flags & HAS_CLASS_VARIABLE);
    uint64_t words[4] = {0};
    process_read(reader->process,
                 scope->address + reader->layout.scope_variables + skipped * WORD_SIZE, words,
                 sizeof words);
    const uint64_t *after_own = flags & HAS_FUNCTION_NAME ? &words[2] : words;
    bool has_inferred = flags & HAS_INFERRED_NAME;
    result->name = choose_name(reader, flags & HAS_FUNCTION_NAME ? words[0] : 0,
                               has_inferred ? *after_own : 0);
    result->start = v8_integer(reader->layout.scope_variables > SCOPE_FIXED_START
                                   ? v8_field(scope, SCOPE_FIXED_START)
                                   : after_own[has_inferred]);
}

bool v8_function_read(struct v8_reading *reading, const struct v8_object *function,
                      struct v8_function *result)
{
    struct v8_reader *reader = reading->reader;
    const struct v8_layout *layout = &reader->layout;
    struct v8_object script = script_of(reader, function);
    if (function->type != layout->function_type || script.type != layout->script_type)
        return false;
    *result = (struct v8_function){
        .script = v8_script_read(reader, reading->heap, &script, &reading->bytes)};
    if (!result->script)
        return false;
    struct v8_object scope = v8_follow(reader, function, layout->function_name);
    if (number_of(reader, function) == 0) {
        result->name = g_strdup("");
    } else if (scope.type == layout->scope_type) {
        read_scope(reader, &scope, result);
    } else { /* its bytecode has been dropped, and only an inlined copy runs */
        struct v8_object data = v8_follow(reader, function, FUNCTION_DATA);
        result->name = choose_name(reader, v8_field(function, layout->function_name),
                                   v8_field(&data, UNCOMPILED_NAME));
        result->start = v8_field(&data, UNCOMPILED_START);
    }
    return true;
}

void v8_function_clear(struct v8_function *function)
{
    g_clear_pointer(&function->name, g_free);
    g_clear_pointer(&function->script, v8_script_unref);
}
