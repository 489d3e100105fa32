/*
 * A Method points to a ConstMethod, its body, which is followed by the bytecodes and the line
 * table. Names are indexes into the class's constant pool, whose entries follow it and point to
 * Symbols.
 */
#include "runtimes/hotspot/method.h"

#include "runtimes/hotspot/counters.h"

enum {
    HAS_LINE_TABLE = 1,
    MAX_LINE_TABLE = 1 << 18,
    LONG_LINE_ENTRY = 0xff,
    SHORT_LINE_BITS = 3,
};

static void free_method(void *value)
{
    struct java_method *method = value;
    g_free(method->name);
    g_free(method->file);
    g_free(method->parameters);
    g_bytes_unref(method->line_table);
    g_clear_pointer(&method->frames, g_hash_table_unref);
    g_free(method);
}

void java_methods_init(struct java_methods *methods, const struct hotspot_vm *vm)
{
    /* A class's memory is given back only with the arena of its loader. */
    uint64_t counter =
        source_symbol(vm->source, "_ZN9metaspace13InternalStats17_num_arena_deathsE");
    *methods =
        (struct java_methods){vm, {counter}, g_hash_table_new_full(NULL, NULL, NULL, free_method)};
}

void java_methods_prepare(struct java_methods *methods)
{
    struct iovec place;
    uint32_t searched = 0;
    if (!methods->epoch.counter &&
        hotspot_find_counters(methods->vm, "^java\\.cls\\.unloadedClasses$", &searched, &place, 1))
        methods->epoch = (struct epoch){(uint64_t)place.iov_base};
}

void java_methods_clear(struct java_methods *methods)
{
    g_hash_table_unref(methods->by_address);
}

/* Class files spell characters beyond U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(char *text)
{
    enum {
        SURROGATE_SIZE = 3,
        PAIR_SIZE = 6
    };
    for (char *at = text; (at = strchr(at, '\xed')) && strlen(at) >= PAIR_SIZE; at++) {
        gunichar2 pair[] = {g_utf8_get_char(at), g_utf8_get_char(at + SURROGATE_SIZE)};
        g_autofree char *joined = g_utf16_to_utf8(pair, 2, NULL, NULL, NULL);
        if (joined && g_utf8_strlen(joined, -1) == 1 && strlen(joined) < PAIR_SIZE)
            memmove(g_stpcpy(at, joined), at + PAIR_SIZE, strlen(at + PAIR_SIZE) + 1);
    }
}

static char *read_symbol(const struct hotspot_vm *vm, uint64_t symbol)
{
    size_t length = symbol ? (uint16_t)hotspot_read(vm, symbol, SYMBOL_LENGTH) : 0;
    g_autofree char *text = g_malloc0(length + 1);
    if (length == 0 ||
        !process_read_all(hotspot_process(vm), symbol + hotspot_offset(vm, SYMBOL_TEXT), text,
                          length) ||
        strlen(text) != length)
        return NULL;
    join_surrogates(text);
    return g_steal_pointer(&text);
}

static char *read_pool_symbol(const struct hotspot_object *pool, int64_t index)
{
    uint64_t entries = pool->address + hotspot_offset(pool->vm, SIZE_OF_POOL);
    if (index <= 0 || index >= hotspot_object_get(pool, POOL_LENGTH))
        return NULL;
    return read_symbol(pool->vm, hotspot_word(pool->vm, entries + index * WORD_SIZE));
}

/* One type of a descriptor (JVMS 4.3.3). Returns what follows it, or NULL. */
static const char *spell_type(GString *text, const char *at, bool has_package)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const types[] = {"byte", "char", "double", "float",
                                        "int",  "long", "short",  "boolean"};
    size_t dimensions = strspn(at, "[");
    at += dimensions;
    const char *letter = *at ? strchr(letters, *at) : NULL;
    const char *end = *at == 'L' ? strchr(at, ';') : NULL;
    if (!letter && !end)
        return NULL;
    const char *start = end && !has_package ? (const char *)memrchr(at, '/', end - at) ?: at : at;
    if (end)
        g_string_append_len(text, start + 1, end - start - 1);
    else
        g_string_append(text, types[letter - letters]);
    while (dimensions-- > 0)
        g_string_append(text, "[]");
    return (end ?: at) + 1;
}

/* With classes by their simple names. */
static char *spell_parameters(const char *descriptor)
{
    if (!descriptor || *descriptor != '(')
        return NULL;
    g_autoptr(GString) text = g_string_new("(");
    for (const char *at = descriptor + 1; *at != ')';) {
        g_string_append(text, text->len > 1 ? ", " : "");
        if (!(at = spell_type(text, at, false)))
            return NULL;
    }
    return g_strconcat(text->str, ")", NULL);
}

char *java_class_name(const struct hotspot_vm *vm, uint64_t class)
{
    g_autofree char *name = read_symbol(vm, hotspot_read(vm, class, CLASS_NAME));
    g_autoptr(GString) text = g_string_new(name && *name != '[' ? name : "");
    if (!name || (*name == '[' && !spell_type(text, name, true)))
        return NULL;
    /* A hidden class, such as a lambda's, ends with its address, which differs from run to run. */
    const char *suffix = g_strrstr(text->str, "+0x");
    return g_strdelimit(g_strndup(text->str, suffix ? (size_t)(suffix - text->str) : text->len),
                        "/", '.');
}

static bool read_names(const struct hotspot_object *body, struct java_method *method)
{
    const struct hotspot_vm *vm = body->vm;
    struct hotspot_object pool;
    if (!hotspot_object_read(&pool, vm, hotspot_object_get(body, BODY_POOL)))
        return false;
    uint64_t holder = hotspot_object_get(&pool, POOL_CLASS);
    g_autofree char *class = java_class_name(vm, holder);
    g_autofree char *name = read_pool_symbol(&pool, hotspot_object_get(body, BODY_NAME));
    g_autofree char *file = read_pool_symbol(&pool, vm->fields[POOL_FILE].exists
                                                        ? hotspot_object_get(&pool, POOL_FILE)
                                                        : hotspot_read(vm, holder, CLASS_FILE));
    if (!class || !name)
        return false;

    const char *package_end = strrchr(class, '.');
    g_autofree char *package = g_strndup(class, package_end ? package_end + 1 - class : 0);
    if (file)
        method->file = g_strconcat(g_strdelimit(package, ".", '/'), file, NULL);
    g_autofree char *descriptor = read_pool_symbol(&pool, hotspot_object_get(body, BODY_SIGNATURE));
    method->parameters = spell_parameters(descriptor);
    method->name = g_strconcat(class, ".", name, NULL);
    return true;
}

/* With whatever follows it in the body, since it has no length, only an end mark. */
static GBytes *read_line_table(const struct hotspot_object *body, uint64_t start)
{
    uint64_t end = body->address + hotspot_object_get(body, BODY_WORDS) * WORD_SIZE;
    size_t size = MIN(end - start, MAX_LINE_TABLE);
    void *table = hotspot_object_get(body, BODY_FLAGS) & HAS_LINE_TABLE
                      ? process_copy(hotspot_process(body->vm), start, size)
                      : NULL;
    return g_bytes_new_take(table, table ? size : 0);
}

static struct java_method *read_method(const struct hotspot_vm *vm, uint64_t address)
{
    CACHE_READS();
    struct hotspot_object body;
    struct java_method method = {.seen = NEVER_SEEN};
    if (address % WORD_SIZE != 0 ||
        !hotspot_object_read(&body, vm, hotspot_read(vm, address, METHOD_BODY)) ||
        !read_names(&body, &method))
        return NULL;
    method.bytecodes.start = body.address + hotspot_offset(vm, SIZE_OF_BODY);
    method.bytecodes.end = method.bytecodes.start + hotspot_object_get(&body, BODY_CODE_SIZE);
    method.line_table = read_line_table(&body, method.bytecodes.end);
    return g_memdup2(&method, sizeof method);
}

static bool is_same_method(const struct java_method *one, const struct java_method *other)
{
    return one->bytecodes.start == other->bytecodes.start &&
           one->bytecodes.end == other->bytecodes.end && strcmp(one->name, other->name) == 0 &&
           g_strcmp0(one->file, other->file) == 0 &&
           g_strcmp0(one->parameters, other->parameters) == 0 &&
           g_bytes_equal(one->line_table, other->line_table);
}

enum outcome java_methods_find(struct java_methods *methods, uint64_t address, struct moment moment,
                               struct java_method **method)
{
    *method = g_hash_table_lookup(methods->by_address, GSIZE_TO_POINTER(address));
    if (*method && seen_in_epoch((*method)->seen, methods->epoch.since, moment))
        return OUTCOME_OK;

    struct java_method *current = read_method(methods->vm, address);
    if (!current)
        return moment.is_held ? OUTCOME_RUNTIME_IN_FLUX : OUTCOME_CODE_CHANGED;
    if (*method && is_same_method(*method, current))
        free_method(current);
    else
        g_hash_table_insert(methods->by_address, GSIZE_TO_POINTER(address), *method = current);
    /* Unlike compiled code, a class can go and come back the same, with another in between. */
    if (methods->epoch.counter)
        (*method)->seen = NEVER_SEEN;
    return epoch_allows(&methods->epoch, methods->vm, &(*method)->seen, moment)
               ? OUTCOME_OK
               : OUTCOME_CODE_CHANGED;
}

void java_methods_forget(struct java_methods *methods, uint64_t address)
{
    g_hash_table_remove(methods->by_address, GSIZE_TO_POINTER(address));
}

/* Each entry is the first bytecode of a line. They are in no particular order. */
struct source_line java_method_line(const struct hotspot_vm *vm, const struct java_method *method,
                                    int32_t index)
{
    size_t size;
    const uint8_t *table = g_bytes_get_data(method->line_table, &size);
    struct cursor stream = cursor_of(table, size);
    struct source_line found = {method->name, method->file, .parameters = method->parameters};
    uint32_t wanted = MAX(index, 0), start = 0, line = 0, best = 0;
    for (uint8_t entry; (entry = cursor_u8(&stream));) {
        start += entry == LONG_LINE_ENTRY ? (uint32_t)unzigzag(hotspot_number(vm, &stream))
                                          : entry >> SHORT_LINE_BITS;
        line += entry == LONG_LINE_ENTRY ? (uint32_t)unzigzag(hotspot_number(vm, &stream))
                                         : entry % (1U << SHORT_LINE_BITS);
        if (stream.has_failed || start > wanted || start < best)
            continue;
        best = start;
        found.line = line;
        if (start == wanted)
            break;
    }
    return found;
}
