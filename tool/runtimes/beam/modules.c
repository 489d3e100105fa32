#include "runtimes/beam/modules.h"

#include "base/ranges.h"
#include "runtimes/beam/names.h"

#define PROLOGUE "-CodeInfoPrologue"

enum {
    OF_EMULATOR = 0,
    OF_MODULE = 1,
    FIRST_BYTES = 1024,
    MAX_DESCRIPTION = 256 << 20,
};

/* Each of these three is followed by a name, which begins in its padding. */

struct header {
    uint32_t kind, unused;
    uint64_t base;
    uint32_t range_count, code_size;
    uint16_t name_size;
};

struct range_record {
    uint32_t start, end, line_count;
    uint16_t name_size;
};

struct line_record {
    uint32_t start, line;
    uint16_t name_size;
};

struct beam_module {
    struct module module;
    struct crossing *crossing;
    struct registration entry;
    /* Both are NULL until the sampling thread gives out an address in it. */
    void *description;
    GArray *functions;
};

static const char *take_named(struct cursor *cursor, void *record, size_t size, size_t size_offset)
{
    struct cursor start = *cursor;
    uint16_t name_size;
    cursor_copy(cursor, record, size);
    memcpy(&name_size, (uint8_t *)record + size_offset, sizeof name_size);
    cursor_take(cursor, name_size);
    return cursor->has_failed
               ? NULL
               : cursor_string_at(cursor_part(start, size_offset + sizeof name_size, name_size), 0);
}

/* Reads a record, and returns its name or NULL. */
#define TAKE_NAMED(cursor, record) \
    take_named(cursor, record, sizeof *(record), offsetof(__typeof__(*(record)), name_size))

static enum beam_kind kind_of(const char *symbol)
{
    if (g_str_equal(symbol, BEAM_BOTTOM))
        return BEAM_FIRST;
    if (g_str_equal(symbol, "global::process_main"))
        return BEAM_SCHEDULER;
    if (g_str_equal(symbol, "global::process_exit") ||
        g_str_equal(symbol, "erts_beamasm:continue_exit/0"))
        return BEAM_EXIT;
    const char *last = strrchr(symbol, '/');
    return last && g_ascii_isdigit(last[1]) ? BEAM_FUNCTION : BEAM_STUB;
}

static void clear_function(void *function)
{
    g_clear_pointer(&((struct beam_function *)function)->depths, g_array_unref);
}

static GArray *list_functions(struct cursor cursor)
{
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct beam_function));
    g_array_set_clear_func(functions, clear_function);
    struct header header;
    struct range prologue = {0};
    TAKE_NAMED(&cursor, &header);
    for (uint32_t i = 0; i < header.range_count && !cursor.has_failed; i++) {
        struct range_record range;
        const char *symbol = TAKE_NAMED(&cursor, &range);
        struct cursor lines = cursor;
        for (uint32_t line = 0; line < range.line_count && !cursor.has_failed; line++)
            TAKE_NAMED(&cursor, &(struct line_record){0});
        if (!symbol || cursor.has_failed || range.start >= range.end ||
            range.end > header.code_size)
            continue;
        if (g_str_has_suffix(symbol, PROLOGUE)) {
            prologue = (struct range){range.start, range.end};
            continue;
        }
        struct beam_function function = {
            {prologue.end == range.start ? prologue.start : range.start, range.end},
            range.start,
            kind_of(symbol),
            symbol,
            cursor_split(&lines, lines.left - cursor.left)};
        g_array_append_val(functions, function);
    }
    ranges_sort(functions);
    return functions;
}

/* Its memory may have been given to another since it was listed, so it is checked afterwards. */
static void read_description(struct code *code, const struct process *process)
{
    struct beam_module *self = (struct beam_module *)code->module;
    g_autofree void *description = process_copy(process, self->entry.address, self->entry.size);
    if (!description || !code_is_unchanged(code, process))
        return;
    self->functions = list_functions(cursor_of(description, self->entry.size));
    self->description = g_steal_pointer(&description);
}

static struct beam_function *find_function(const struct module *module, uint64_t address)
{
    GArray *functions = ((const struct beam_module *)module)->functions;
    return functions ? (struct beam_function *)ranges_find(functions, address) : NULL;
}

struct beam_function *beam_function_at(struct code *code, const struct process *process,
                                       uint64_t address)
{
    if (!((struct beam_module *)code->module)->functions && !code->is_broken)
        read_description(code, process);
    return find_function(code->module, address - code->bias);
}

struct range beam_scheduler_in(const struct code *code)
{
    const GArray *functions = ((struct beam_module *)code->module)->functions;
    for (guint i = 0; functions && i < functions->len; i++) {
        const struct beam_function *each = &g_array_index(functions, struct beam_function, i);
        if (each->kind == BEAM_SCHEDULER)
            return (struct range){code->bias + each->range.start, code->bias + each->range.end};
    }
    return (struct range){0};
}

/* The scheduler's loop never returns, and does not keep track of who called it. */
static bool find_rule(struct module *module, uint64_t address, struct rule *rule)
{
    const struct beam_function *function = find_function(module, address);
    if (function && function->kind >= BEAM_SCHEDULER)
        *rule = (struct rule){RULE_ROOT};
    else
        *rule = (struct rule){RULE_CROSSING, .crossing = ((struct beam_module *)module)->crossing};
    return true;
}

static char *name_function(struct module *module, uint64_t address)
{
    const struct beam_function *function = find_function(module, address);
    return function ? beam_name(function->symbol) : NULL;
}

static void find_line(struct module *module, uint64_t address, GArray *lines)
{
    const struct beam_function *function = find_function(module, address);
    struct cursor cursor = function ? function->lines : NO_BYTES;
    struct line_record next;
    const char *file = NULL;
    uint32_t line = 0;
    for (const char *name;
         (name = TAKE_NAMED(&cursor, &next)) && (!file || next.start <= address);) {
        file = name;
        line = next.line;
    }
    if (file)
        g_array_append_val(lines, ((struct source_line){.file = g_strdup(file), .line = line}));
}

static void free_module(struct module *module)
{
    struct beam_module *self = (struct beam_module *)module;
    g_clear_pointer(&self->functions, g_array_unref);
    g_free(self->description);
    g_free(self);
}

struct code *beam_code_new(const struct process *process, const struct registration *entry,
                           struct crossing *crossing)
{
    static const struct module_ops ops = {
        .rule = find_rule, .name = name_function, .lines = find_line, .free = free_module};
    uint8_t bytes[FIRST_BYTES];
    size_t size = process_read(process, entry->address, bytes, MIN(entry->size, sizeof bytes));
    struct cursor cursor = cursor_of(bytes, size);
    struct header header;
    const char *name = TAKE_NAMED(&cursor, &header);
    if (!name || header.kind != OF_MODULE || entry->size > MAX_DESCRIPTION)
        return NULL;

    struct beam_module *self = g_new(struct beam_module, 1);
    *self = (struct beam_module){.crossing = crossing, .entry = *entry};
    module_init(&self->module, &ops, FRAME_JIT, "[beam]");
    struct code *code = code_new(&self->module, LIFETIME_REGISTERED);
    code->bias = header.base;
    code_add_range(code, header.base, header.base + header.code_size);
    code_add_fingerprint(code, entry->address, bytes, size);
    /* These have the roots, which must be known before any rule is given. */
    if (g_str_equal(name, "global") || g_str_equal(name, "erts_beamasm"))
        read_description(code, process);
    return code;
}

bool beam_announces_frame_pointers(const struct process *process, const struct registration *entry)
{
    struct {
        uint32_t kind, unused, frame_layout;
    } emulator;
    return PROCESS_READ(process, entry->address, &emulator) && emulator.kind == OF_EMULATOR &&
           emulator.frame_layout == 1;
}

static bool heads_list(const struct process *process, const struct beam_descriptor *candidate)
{
    struct beam_entry entry;
    struct header header;
    return candidate->version == 1 &&
           (candidate->action == BEAM_REGISTERED || candidate->action == BEAM_UNREGISTERED) &&
           PROCESS_READ(process, candidate->first_entry, &entry) && entry.previous == 0 &&
           entry.size >= sizeof header && entry.size <= MAX_DESCRIPTION &&
           PROCESS_READ(process, entry.description, &header) && header.kind <= OF_MODULE;
}

uint64_t beam_hunt_descriptor(const struct process *process, struct range data)
{
    size_t size = data.end - data.start;
    g_autofree uint8_t *bytes = process_copy(process, data.start, size);
    struct beam_descriptor candidate;
    for (size_t at = 0; CURSOR_READ_AT(cursor_of(bytes, size), at, &candidate); at += WORD_SIZE)
        if (heads_list(process, &candidate))
            return data.start + at;
    return 0;
}
