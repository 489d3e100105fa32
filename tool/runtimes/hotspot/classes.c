/* A class lists its own fields in a stream of numbers, as in HotSpot's fieldInfo.hpp. */
#include "runtimes/hotspot/classes.h"

#include "process/steady_reader.h"

enum {
    MAX_CLASSES = 1 << 20,
    MAX_KNOWN = 1 << 12,
    MAX_ANCESTORS = 16,
    MAX_STREAM = 1 << 16,
    MAX_NAME = 256,
    COMPACT_CLASS_SHIFT = 42,
    FIELD_IS_INJECTED = 1 << 1,
    /* It has a first value, a generic signature or a group: one more number for each. */
    FIELD_EXTRAS = 1 << 0 | 1 << 2 | 1 << 4,
};

struct java_class {
    char name[MAX_NAME];
    GHashTable *offsets; /* by name, with those that it inherits */
};

static void free_class(void *class)
{
    g_hash_table_unref(((struct java_class *)class)->offsets);
    g_free(class);
}

bool java_classes_open(struct java_classes *classes, const struct java_heap *heap)
{
    const struct hotspot_vm *vm = heap->vm;
    *classes = (struct java_classes){heap, hotspot_read(vm, 0, VM_CLASS_BASE),
                                     (uint32_t)hotspot_read(vm, 0, VM_CLASS_SHIFT) % 32,
                                     g_hash_table_new_full(NULL, NULL, NULL, free_class)};
    for (enum hotspot_field field = VM_LOADERS; field <= VM_CLASS_SHIFT; field++)
        if (!vm->fields[field].exists)
            return false;
    return true;
}

void java_classes_clear(struct java_classes *classes)
{
    g_hash_table_unref(classes->known);
}

static uint64_t pointer(const struct java_classes *classes, uint64_t object,
                        enum hotspot_field field)
{
    return steady_peek_word(classes->heap->reader,
                            object + hotspot_offset(classes->heap->vm, field));
}

static void read_name(const struct java_classes *classes, uint64_t symbol, char name[MAX_NAME])
{
    size_t length = (uint16_t)pointer(classes, symbol, SYMBOL_LENGTH);
    length = MIN(length, MAX_NAME - 1);
    uint64_t text = symbol + hotspot_offset(classes->heap->vm, SYMBOL_TEXT);
    name[steady_peek(classes->heap->reader, text, name, length) ? length : 0] = '\0';
}

static void add_fields(const struct java_classes *classes, uint64_t class, GHashTable *offsets)
{
    const struct hotspot_vm *vm = classes->heap->vm;
    uint64_t array = pointer(classes, class, CLASS_FIELDS);
    uint64_t pool = pointer(classes, class, CLASS_POOL) + hotspot_offset(vm, SIZE_OF_POOL);
    uint32_t size = java_heap_int(vm, array);
    g_autofree uint8_t *bytes =
        size <= MAX_STREAM ? process_copy(hotspot_process(vm), array + sizeof size, size) : NULL;
    struct cursor stream = cursor_of(bytes, bytes ? size : 0);
    uint32_t count = hotspot_number(vm, &stream);
    hotspot_number(vm, &stream); /* of those that the JVM has added, which come last */
    for (; count > 0 && stream.left; count--) {
        enum {
            NAME,
            SIGNATURE,
            OFFSET,
            ACCESS,
            FLAGS,
            NUMBERS
        };
        uint32_t field[NUMBERS];
        for (int i = 0; i < NUMBERS; i++)
            field[i] = hotspot_number(vm, &stream);
        for (int extras = __builtin_popcount(field[FLAGS] & FIELD_EXTRAS); extras > 0; extras--)
            hotspot_number(vm, &stream);
        char name[MAX_NAME];
        read_name(classes,
                  steady_peek_word(classes->heap->reader, pool + field[NAME] * sizeof pool), name);
        if (!(field[FLAGS] & FIELD_IS_INJECTED) && !g_hash_table_contains(offsets, name))
            g_hash_table_insert(offsets, g_strdup(name), GUINT_TO_POINTER(field[OFFSET]));
    }
}

static const struct java_class *find_class(struct java_classes *classes, uint64_t address)
{
    struct java_class *class = g_hash_table_lookup(classes->known, GSIZE_TO_POINTER(address));
    if (class || !address || g_hash_table_size(classes->known) == MAX_KNOWN)
        return class;
    class = g_new(struct java_class, 1);
    class->offsets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_insert(classes->known, GSIZE_TO_POINTER(address), class);
    read_name(classes, pointer(classes, address, CLASS_NAME), class->name);
    for (int i = 0; address && i < MAX_ANCESTORS && class->name[0] && class->name[0] != '['; i++) {
        add_fields(classes, address, class->offsets);
        address = pointer(classes, address, CLASS_SUPER);
    }
    return class;
}

static const struct java_class *class_of(struct java_classes *classes, uint64_t object)
{
    const struct java_heap *heap = classes->heap;
    uint64_t word = steady_peek_word(heap->reader, object + (heap->class_size ? WORD_SIZE : 0));
    if (heap->class_size == WORD_SIZE)
        return find_class(classes, word);
    uint64_t number = heap->class_size ? (uint32_t)word : word >> COMPACT_CLASS_SHIFT;
    return number ? find_class(classes, classes->base + (number << classes->shift)) : NULL;
}

const char *java_class_of(struct java_classes *classes, uint64_t object)
{
    const struct java_class *class = class_of(classes, object);
    return class ? class->name : "";
}

static uint64_t field_in(const struct java_class *class, uint64_t object, const char *name)
{
    uint32_t offset = class ? GPOINTER_TO_UINT(g_hash_table_lookup(class->offsets, name)) : 0;
    return offset ? object + offset : 0;
}

uint64_t java_field(struct java_classes *classes, uint64_t object, const char *name)
{
    return field_in(class_of(classes, object), object, name);
}

uint64_t java_follow(struct java_classes *classes, uint64_t object, const char *name)
{
    return java_heap_reference(classes->heap, java_field(classes, object, name));
}

/* The newest loader comes first in the list, and the JDK's own last. */
uint64_t java_static_field(struct java_classes *classes, const char *class, const char *name)
{
    unsigned steps = 0;
    uint64_t loader = 0;
    for (uint64_t next = pointer(classes, 0, VM_LOADERS); next && steps++ < MAX_CLASSES;
         next = pointer(classes, next, LOADER_NEXT))
        loader = next;
    for (uint64_t each = pointer(classes, loader, LOADER_CLASSES); each && steps++ < MAX_CLASSES;
         each = pointer(classes, each, CLASS_NEXT)) {
        char found[MAX_NAME];
        read_name(classes, pointer(classes, each, CLASS_NAME), found);
        if (!g_str_equal(found, class))
            continue;
        uint64_t mirror = steady_word(classes->heap->reader, pointer(classes, each, CLASS_MIRROR));
        return field_in(find_class(classes, each), mirror, name);
    }
    return 0;
}

uint64_t java_follow_static(struct java_classes *classes, const char *class, const char *name)
{
    return java_heap_reference(classes->heap, java_static_field(classes, class, name));
}
