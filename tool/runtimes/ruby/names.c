#include "runtimes/ruby/names.h"

enum {
    MAX_SYMBOLS = 1 << 16,
    MAX_SEARCHES = 4,
    MAX_SEARCHED_DATA = 64 << 10,
    MAX_VARIABLES = 1024,

    /* An operator's ID is its serial number. Any other has four bits more. */
    OPERATOR_IDS = 0x100,
    ID_SHIFT = 4,
    SYMBOLS_IN_BLOCK = 512, /* each is a string and then a symbol */

    /* Ruby 3.1: the class's extension, and its st_table. */
    CLASS_EXTENSION = 24,
    EXTENSION_VARIABLES = 8,
    TABLE_START = 32,
    TABLE_BOUND = 40,
    TABLE_ENTRIES = 48,

    /* Ruby 3.2 */
    CLASS_VARIABLES = 32,
    SHAPE_SHIFT = 32,
    VM_SHAPES = 376,
    SHAPE_ADDS_VARIABLE = 1,
};

void ruby_names_init(struct ruby_names *names, const struct source *source,
                     const struct ruby_layout *layout)
{
    *names = (struct ruby_names){{layout, source_process(source)},
                                 source,
                                 .symbols = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void ruby_names_clear(struct ruby_names *names)
{
    g_hash_table_unref(names->symbols);
}

static uint64_t string_of(const struct ruby_heap *heap, uint64_t table, uint64_t id)
{
    uint64_t serial = id < OPERATOR_IDS ? id : id >> ID_SHIFT;
    return ruby_element(heap, ruby_element(heap, table, serial / SYMBOLS_IN_BLOCK),
                        serial % SYMBOLS_IN_BLOCK * 2);
}

/* The variable is not exported. It is one of few in .data, and the only one that can spell "+". */
static void find_table(struct ruby_names *names)
{
    struct range data = source_section(names->source, ".data");
    size_t size = MIN(data.end - data.start, MAX_SEARCHED_DATA);
    g_autofree uint8_t *words = process_copy(names->heap.process, data.start, size);
    for (size_t at = 0; words && !names->table && at + WORD_SIZE <= size; at += WORD_SIZE) {
        uint64_t string = string_of(&names->heap, word_in(words, at), '+');
        g_autofree char *text = ruby_string(&names->heap, string, NULL);
        if (g_strcmp0(text, "+") == 0)
            names->table = data.start + at;
    }
}

const char *ruby_symbol_name(struct ruby_names *names, uint64_t id)
{
    const char *known = g_hash_table_lookup(names->symbols, GSIZE_TO_POINTER(id));
    if (known)
        return known;
    if (!names->table && names->searches < MAX_SEARCHES) {
        names->searches++;
        find_table(names);
    }
    const struct ruby_heap *heap = &names->heap;
    uint64_t string = names->table ? string_of(heap, ruby_word(heap, names->table), id) : 0;
    g_autofree char *name = ruby_string(heap, string, NULL);
    /* The collector may have moved the string meanwhile. */
    if (!name || string != string_of(heap, ruby_word(heap, names->table), id))
        return NULL;
    if (g_hash_table_size(names->symbols) >= MAX_SYMBOLS)
        g_hash_table_remove_all(names->symbols);
    g_hash_table_insert(names->symbols, GSIZE_TO_POINTER(id), name);
    return g_steal_pointer(&name);
}

static bool is_called(struct ruby_names *names, uint64_t id, const char *name)
{
    return g_strcmp0(ruby_symbol_name(names, id), name) == 0;
}

static uint64_t variable_in_table(struct ruby_names *names, const uint8_t *class, const char *name)
{
    const struct ruby_heap *heap = &names->heap;
    uint8_t table[TABLE_ENTRIES + WORD_SIZE];
    uint64_t address = ruby_word(heap, word_in(class, CLASS_EXTENSION) + EXTENSION_VARIABLES);
    if (!ruby_read(heap, address, table, sizeof table))
        return 0;
    struct {
        uint64_t hash, id, value;
    } entry;
    uint64_t first = word_in(table, TABLE_START), count = word_in(table, TABLE_BOUND) - first;
    for (uint64_t i = 0; i < MIN(count, MAX_VARIABLES); i++) {
        if (!PROCESS_READ(heap->process, word_in(table, TABLE_ENTRIES) + (first + i) * sizeof entry,
                          &entry))
            return 0;
        bool is_deleted = entry.hash == UINT64_MAX;
        if (!is_deleted && is_called(names, entry.id, name))
            return entry.value;
    }
    return 0;
}

static uint64_t variable_by_shape(struct ruby_names *names, const uint8_t *class, const char *name)
{
    const struct ruby_heap *heap = &names->heap;
    uint64_t vm = ruby_word(heap, source_symbol(names->source, "ruby_current_vm_ptr"));
    uint64_t shapes = ruby_word(heap, vm + VM_SHAPES);
    struct {
        uint64_t edges, id;
        uint32_t count, capacity;
        uint8_t type;
        uint32_t parent;
    } shape = {.parent = word_in(class, 0) >> SHAPE_SHIFT};
    for (int i = 0; i < MAX_VARIABLES && shape.parent != UINT32_MAX &&
                    PROCESS_READ(heap->process, shapes + shape.parent * sizeof shape, &shape);
         i++)
        if (shape.type == SHAPE_ADDS_VARIABLE && is_called(names, shape.id, name))
            return ruby_word(heap, word_in(class, CLASS_VARIABLES) +
                                       (uint64_t)(shape.count - 1) * WORD_SIZE);
    return 0;
}

struct class
{
    uint64_t address;
    uint8_t slot[SLOT_SIZE];
};

static uint64_t property(struct ruby_names *names, const struct class *class, uint16_t field,
                         const char *variable)
{
    switch (names->heap.layout->class_names) {
    case NAME_IN_TABLE:
        return variable_in_table(names, class->slot, variable);
    case NAME_BY_SHAPE:
        return variable_by_shape(names, class->slot, variable);
    default:
        return ruby_word(&names->heap, class->address + field);
    }
}

char *ruby_method_prefix(struct ruby_names *names, uint64_t owner)
{
    const struct ruby_layout *at = names->heap.layout;
    struct class class = {owner};
    unsigned type = ruby_object(&names->heap, owner, class.slot);
    bool is_singleton = type == TYPE_CLASS && (word_in(class.slot, 0) & at->singleton_flag);
    if (is_singleton) {
        class.address = property(names, &class, at->class_attached, "__attached__");
        type = ruby_object(&names->heap, class.address, class.slot);
    }
    if (type != TYPE_CLASS && type != TYPE_MODULE)
        return NULL;
    uint64_t path = property(names, &class, at->class_name, "__classpath__");
    g_autofree char *name = ruby_string(&names->heap, path, NULL);
    /* One within an anonymous module has that module's address in its name. */
    if (!name || name[0] == '#' || path != property(names, &class, at->class_name, "__classpath__"))
        return NULL;
    return g_strconcat(name, is_singleton ? "." : "#", NULL);
}
