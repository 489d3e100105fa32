/* The layouts are those of julia.h, in the parts that have stayed the same since 1.9. */
#include "runtimes/julia/objects.h"

#include <inttypes.h>

enum {
    /* The word before a value is the address of its type or, for these, a small number. */
    TAG_DATATYPE = 2,
    TAG_UNIONALL = 3,
    TAG_UNION = 4,
    TAG_VARARG = 5,
    TAG_TYPEVAR = 6,
    TAG_SYMBOL = 7,
    TAG_MODULE = 8,
    TAG_VECTOR = 9,
    TAG_BOOL = 12,
    TAG_INT64 = 16,
    TAG_SHIFT = 4,
    SMALL_TAGS_END = 64 << TAG_SHIFT,

    SYMBOL_TEXT = 24,
    DATATYPE_PARAMETERS = 2,

    MAX_NAME = 256,
    MAX_NESTING = 3, /* of type parameters that are shown */
    MAX_MODULES = 16,
    MAX_PARAMETERS = 24,
    MAX_TEXT = 200,
};

uint64_t julia_field(const struct process *process, uint64_t object, unsigned index)
{
    uint64_t word;
    return PROCESS_READ(process, object + index * sizeof word, &word) ? word : 0;
}

static uint64_t header_of(const struct process *process, uint64_t object)
{
    return julia_field(process, object - sizeof object, 0) >> TAG_SHIFT << TAG_SHIFT;
}

static char *symbol_text(const struct process *process, uint64_t symbol)
{
    char text[MAX_NAME * 4];
    size_t size = process_read(process, symbol + SYMBOL_TEXT, text, sizeof text);
    return memchr(text, '\0', size) ? g_strdup(text) : NULL;
}

/* 1.9 has no small numbers, so Core's types are given those that they got later. */
static uint64_t tag_by_name(const struct process *process, uint64_t type)
{
    static const char *const names[] = {
        [TAG_DATATYPE] = "DataType",   [TAG_UNIONALL] = "UnionAll",   [TAG_UNION] = "Union",
        [TAG_VARARG] = "TypeofVararg", [TAG_TYPEVAR] = "TypeVar",     [TAG_SYMBOL] = "Symbol",
        [TAG_MODULE] = "Module",       [TAG_VECTOR] = "SimpleVector", [TAG_BOOL] = "Bool",
        [TAG_INT64] = "Int64"};
    uint64_t naming = julia_field(process, type, 0);
    g_autofree char *name = symbol_text(process, julia_field(process, naming, 0));
    g_autofree char *module =
        symbol_text(process, julia_field(process, julia_field(process, naming, 1), 0));
    for (size_t tag = 0; name && g_strcmp0(module, "Core") == 0 && tag < G_N_ELEMENTS(names); tag++)
        if (g_strcmp0(name, names[tag]) == 0)
            return tag;
    return 0;
}

static uint64_t tag_of(const struct process *process, uint64_t object)
{
    uint64_t type = header_of(process, object);
    bool has_no_numbers = type >= SMALL_TAGS_END && header_of(process, type) >= SMALL_TAGS_END;
    return has_no_numbers ? tag_by_name(process, type) : type >> TAG_SHIFT;
}

char *julia_symbol(const struct process *process, uint64_t symbol)
{
    return tag_of(process, symbol) == TAG_SYMBOL ? symbol_text(process, symbol) : NULL;
}

static char *type_name(const struct process *process, uint64_t type)
{
    return julia_symbol(process, julia_field(process, julia_field(process, type, 0), 0));
}

bool julia_is(const struct process *process, uint64_t object, const char *type)
{
    g_autofree char *name = type_name(process, header_of(process, object));
    return g_strcmp0(name, type) == 0;
}

char *julia_module_name(const struct process *process, uint64_t module)
{
    g_autofree char *path = NULL;
    for (int depth = 0; depth < MAX_MODULES && tag_of(process, module) == TAG_MODULE; depth++) {
        g_autofree char *name = julia_symbol(process, julia_field(process, module, 0));
        if (!name || (path && g_str_equal(name, "Main")))
            break;
        g_autofree char *inner = path;
        path = g_strjoin(".", name, inner, NULL);
        uint64_t parent = julia_field(process, module, 1);
        module = parent == module ? 0 : parent;
    }
    return g_steal_pointer(&path);
}

size_t julia_elements(const struct process *process, uint64_t vector, uint64_t *elements,
                      size_t room)
{
    uint64_t length = tag_of(process, vector) == TAG_VECTOR ? julia_field(process, vector, 0) : 0;
    size_t count = MIN(length, room);
    return count && process_read_all(process, vector + sizeof length, elements,
                                     count * sizeof *elements)
               ? count
               : 0;
}

static void append_value(GString *text, const struct process *process, uint64_t value, int nesting);

static void append_list(GString *text, const struct process *process, const uint64_t *values,
                        size_t count, int nesting)
{
    size_t shown = 0;
    for (; shown < count && nesting <= MAX_NESTING && text->len < MAX_TEXT; shown++) {
        g_string_append(text, shown ? ", " : "");
        g_string_append(text, nesting ? "" : "::");
        append_value(text, process, values[shown], nesting);
    }
    if (shown < count || count == MAX_PARAMETERS)
        g_string_append(text, shown ? ", ..." : "...");
}

static void append_type(GString *text, const struct process *process, const char *name,
                        const uint64_t *parameters, size_t count, int nesting)
{
    g_string_append(text, name ?: "?");
    if (count == 0)
        return;
    g_string_append_c(text, '{');
    append_list(text, process, parameters, count, nesting + 1);
    g_string_append_c(text, '}');
}

static void append_value(GString *text, const struct process *process, uint64_t value, int nesting)
{
    for (int unwrapped = 0; unwrapped < MAX_PARAMETERS && tag_of(process, value) == TAG_UNIONALL;
         unwrapped++)
        value = julia_field(process, value, 1);
    uint64_t tag = tag_of(process, value), first = julia_field(process, value, 0);
    uint64_t parts[MAX_PARAMETERS] = {first};
    g_autofree char *name = tag == TAG_DATATYPE  ? type_name(process, value)
                            : tag == TAG_TYPEVAR ? julia_symbol(process, first)
                                                 : julia_symbol(process, value);
    if (tag == TAG_DATATYPE) {
        uint64_t vector = julia_field(process, value, DATATYPE_PARAMETERS);
        append_type(text, process, name, parts,
                    julia_elements(process, vector, parts, MAX_PARAMETERS), nesting);
    } else if (tag == TAG_UNION) {
        parts[1] = julia_field(process, value, 1);
        append_type(text, process, "Union", parts, 2, nesting);
    } else if (tag == TAG_VARARG) {
        append_type(text, process, "Vararg", parts, first != 0, nesting);
    } else if (tag == TAG_INT64) {
        g_string_append_printf(text, "%" PRId64, (int64_t)first);
    } else if (tag == TAG_BOOL) {
        g_string_append(text, first & 1 ? "true" : "false");
    } else {
        g_string_append_printf(text, "%s%s", tag == TAG_SYMBOL ? ":" : "", name ?: "...");
    }
}

char *julia_type(const struct process *process, uint64_t type)
{
    if (tag_of(process, type) != TAG_DATATYPE)
        return NULL;
    GString *text = g_string_new(NULL);
    append_value(text, process, type, 0);
    return g_string_free(text, FALSE);
}

char *julia_parameters(const struct process *process, uint64_t tuple)
{
    uint64_t types[MAX_PARAMETERS];
    size_t count = tag_of(process, tuple) == TAG_DATATYPE
                       ? julia_elements(process, julia_field(process, tuple, DATATYPE_PARAMETERS),
                                        types, MAX_PARAMETERS)
                       : 0;
    if (count == 0)
        return NULL;
    GString *text = g_string_new("(");
    append_list(text, process, types + 1, count - 1, 0);
    g_string_append(text, count == MAX_PARAMETERS && text->len < MAX_TEXT ? ", ...)" : ")");
    return g_string_free(text, FALSE);
}
