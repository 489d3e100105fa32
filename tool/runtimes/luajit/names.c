/*
 * A function is a value and has no name. Like a traceback, this takes the name of the variable or
 * field from which its caller's bytecode has loaded it. A prototype keeps the first that it gets.
 *
 * After a tail call, that is the name of another function. So the variable is looked up too, and if
 * it holds a function that makes tail calls, the name must come from one of those. The process has
 * run on by then, but finding the very prototype there is proof enough whenever it is found.
 */
#include "runtimes/luajit/names.h"

enum {
    MAX_NAMES = 1 << 17,
    MAX_STEPS = 256, /* look-ups for one name */
    MAX_DEPTH = 8,
    MAX_CHAIN = 64,
    FIRST_NAMED_VARIABLE = 7, /* lower first bytes stand for a loop's hidden variables */
};

#define UNNAMED_NATIVE "[C function]"

struct search {
    struct lua_names *names;
    const struct process *process;
    const struct lua_frame *callee;
    unsigned steps;
};

/* Either may be unknown, and is then NULL or 0. */
struct variable {
    char *name;
    uint64_t value;
};

void lua_names_init(struct lua_names *self, struct prototypes *prototypes)
{
    *self = (struct lua_names){prototypes,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void lua_names_clear(struct lua_names *self)
{
    g_hash_table_unref(self->by_definition);
    g_hash_table_unref(self->taken);
}

static uint64_t word_now(const struct search *search, uint64_t address)
{
    uint64_t word;
    return PROCESS_READ(search->process, address, &word) ? word : 0;
}

static uint64_t find_in_table(const struct search *search, uint64_t address, uint64_t key)
{
    struct lua_table table;
    struct lua_string string;
    if (!address || !PROCESS_READ(search->process, address, &table) ||
        !PROCESS_READ(search->process, key, &string))
        return 0;
    struct lua_node node = {.next = table.nodes + (string.id & table.mask) * sizeof node};
    for (int i = 0; i < MAX_CHAIN && node.next && PROCESS_READ(search->process, node.next, &node);
         i++)
        if (node.key == value_of(TYPE_STRING, key))
            return node.value == LUA_NIL ? 0 : node.value;
    return 0;
}

/* Follows __index while that is a table. */
static struct variable field(const struct search *search, const struct prototype *prototype,
                             uint64_t table, uint64_t constant)
{
    uint64_t key = prototype_object(prototype, constant), value = 0;
    for (int i = 0; i < MAX_DEPTH && table && !(value = find_in_table(search, table, key)); i++) {
        uint64_t metatable = word_now(search, table + offsetof(struct lua_table, metatable));
        table = object_of(TYPE_TABLE, find_in_table(search, metatable,
                                                    word_now(search, search->names->index_name)));
    }
    return (struct variable){lua_string_text(search->process, key), value};
}

static char *text_of(const char *bytes)
{
    return bytes && *bytes ? g_utf8_make_valid(bytes, -1) : NULL;
}

static struct variable upvalue(const struct search *search, const struct lua_frame *frame,
                               uint64_t number)
{
    struct cursor names = prototype_part(frame->prototype, frame->prototype->header.upvalue_names);
    for (uint64_t i = 0; i < number && !names.has_failed; i++)
        cursor_string(&names);
    struct variable found = {text_of(cursor_string(&names))};
    if (frame->function) {
        uint64_t list = frame->function + offsetof(struct lua_function, native);
        uint64_t cell = word_now(search, list + number * SLOT_SIZE);
        found.value =
            word_now(search, word_now(search, cell + offsetof(struct lua_upvalue, place)));
    }
    return found;
}

/* Each has its name, and its first position and lifetime. Those alive fill the slots in order. */
static bool find_local(const struct prototype *prototype, uint32_t position, unsigned slot,
                       const char **name)
{
    struct cursor list = prototype_part(prototype, prototype->header.variables);
    for (uint64_t start = 0; cursor_peek(&list) > 0;) {
        *name = cursor_peek(&list) >= FIRST_NAMED_VARIABLE ? cursor_string(&list) : NULL;
        if (!*name)
            cursor_u8(&list);
        start += cursor_varint(&list);
        if (start > position)
            break;
        if (position - start < cursor_varint(&list) && slot-- == 0)
            return true;
    }
    return false;
}

/* What a slot holds just before an instruction. */
static struct variable trace_back(struct search *search, const struct lua_frame *frame,
                                  uint32_t position, unsigned slot)
{
    const struct prototype *prototype = frame->prototype;
    const char *local;
    if (search->steps++ >= MAX_STEPS)
        return (struct variable){0};
    if (find_local(prototype, position, slot, &local)) {
        struct sampled_memory memory = *search->names->prototypes->memory;
        uint64_t address = frame->base + (uint64_t)slot * SLOT_SIZE;
        return (struct variable){text_of(local), frame->base ? sampled_word(&memory, address) : 0};
    }
    struct instruction setter;
    do {
        if (position-- <= 1)
            return (struct variable){0};
        setter = prototype_instruction(prototype, position);
        if (sets_many(setter) && slot >= setter.a &&
            (setter.op != OP_NILS || slot <= operand_d(setter)))
            return (struct variable){0};
    } while (!sets_one(setter) || setter.a != slot);

    if (setter.op == OP_MOVE)
        return trace_back(search, frame, position, operand_d(setter));
    if (setter.op == OP_GET_UPVALUE)
        return upvalue(search, frame, operand_d(setter));
    if (setter.op == OP_GET_GLOBAL) {
        uint64_t globals = frame->function + offsetof(struct lua_function, globals);
        return field(search, prototype, frame->function ? word_now(search, globals) : 0,
                     operand_d(setter));
    }
    if (setter.op != OP_GET_FIELD)
        return (struct variable){0};
    struct variable table = trace_back(search, frame, position, setter.b);
    g_free(table.name);
    return field(search, prototype, object_of(TYPE_TABLE, table.value), setter.c);
}

/* False unless the value is a function. */
static bool read_function(const struct search *search, uint64_t value, struct lua_frame *frame)
{
    struct lua_function header;
    *frame = (struct lua_frame){.function = object_of(TYPE_FUNCTION, value)};
    if (!frame->function || !PROCESS_READ(search->process, frame->function, &header) ||
        header.type != TYPE_FUNCTION)
        return false;
    if (header.builtin)
        frame->native = native_identity(&header);
    else
        frame->prototype = prototype_present(search->names->prototypes, header.bytecode);
    return header.builtin || frame->prototype;
}

/* Takes the variable's name. Unless `needs_proof`, it is believed if nothing speaks against it. */
static char *judge(struct search *search, struct variable variable, bool needs_proof, int depth)
{
    g_autofree char *name = variable.name;
    struct lua_frame held;
    if (!read_function(search, variable.value, &held))
        return needs_proof ? NULL : g_steal_pointer(&name);
    if (is_same_function(search->callee, &held))
        return g_steal_pointer(&name);
    uint32_t count = held.prototype ? held.prototype->header.instruction_count : 0;
    for (uint32_t position = 1; position < count && search->steps < MAX_STEPS; position++) {
        struct instruction call = prototype_instruction(held.prototype, position);
        if (!is_tail_call(call))
            continue;
        needs_proof = true;
        char *found = depth < MAX_DEPTH ? judge(search, trace_back(search, &held, position, call.a),
                                                true, depth + 1)
                                        : NULL;
        if (found)
            return found;
    }
    return needs_proof ? NULL : g_steal_pointer(&name);
}

static bool has_position(const struct lua_frame *frame)
{
    return frame->prototype && frame->position != NO_POSITION;
}

/* Under pcall and its like, the function is the first argument. */
static char *name_from_caller(struct lua_names *self, const struct lua_frame *frames, size_t count)
{
    struct search search = {self, source_process(self->prototypes->memory->source), frames};
    bool is_passed = count > 2 && !frames[1].prototype;
    const struct lua_frame *caller = &frames[1 + is_passed];
    if (count < 2 || !has_position(caller))
        return NULL;
    struct instruction call = prototype_instruction(caller->prototype, caller->position);
    if (!is_call(call))
        return is_passed ? NULL : g_strdup(metamethod_of(call.op));
    unsigned slot = call.a + (is_passed ? FIRST_ARGUMENT : 0);
    return judge(&search, trace_back(&search, caller, caller->position, slot), is_passed, 0);
}

/* Two functions of one file must not share a name, or they would be taken for one. */
static bool take_name(struct lua_names *self, const struct prototype *prototype, const char *name)
{
    return g_hash_table_add(self->taken, g_strconcat(prototype->file, "\n", name, NULL));
}

static char *choose_name(struct lua_names *self, const struct lua_frame *frames, size_t count)
{
    const struct prototype *prototype = frames->prototype;
    uint32_t line = prototype->header.first_line;
    g_autofree char *base = g_path_get_basename(prototype->file);
    if (line == 0 && prototype->header.lines)
        return g_strdup("main chunk");
    g_autofree char *name = name_from_caller(self, frames, count);
    if (!prototype->header.lines)
        return name ? g_steal_pointer(&name) : g_strdup_printf("<%s>", base);
    if (name && take_name(self, prototype, name))
        return g_steal_pointer(&name);
    g_autofree char *placed =
        name ? g_strdup_printf("%s:%u", name, line) : g_strdup_printf("<%s:%u>", base, line);
    char *unique = g_strdup(placed);
    for (int number = 2; number < MAX_STEPS && !take_name(self, prototype, unique); number++) {
        g_free(unique);
        unique = g_strdup_printf("%s#%d", placed, number);
    }
    return unique;
}

/* The same text, loaded again or into another state, is the same function. */
static char *name_prototype(struct lua_names *self, const struct lua_frame *frames, size_t count)
{
    const struct lua_prototype *header = &frames->prototype->header;
    if (!header->lines)
        return choose_name(self, frames, count);
    g_autofree char *definition =
        g_strdup_printf("%s\n%u %u %u %u", frames->prototype->file, header->first_line,
                        header->line_count, header->instruction_count, header->size);
    char *name = g_hash_table_lookup(self->by_definition, definition);
    if (name)
        return g_strdup(name);
    if (g_hash_table_size(self->by_definition) >= MAX_NAMES) {
        g_hash_table_remove_all(self->by_definition);
        g_hash_table_remove_all(self->taken);
    }
    name = choose_name(self, frames, count);
    g_hash_table_insert(self->by_definition, g_steal_pointer(&definition), name);
    return g_strdup(name);
}

/* One C function serves every call through the FFI, so these have a name for each call. */
static const char *name_native(struct lua_names *self, const struct lua_frame *frames, size_t count)
{
    if (count < 2)
        return NULL;
    const struct lua_frame *site = &frames[count > 2 && !frames[1].prototype ? 2 : 1];
    if (!has_position(site))
        return UNNAMED_NATIVE;
    GHashTable **callees = &site->prototype->native_callees;
    if (!*callees)
        *callees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *key = g_strdup_printf("%u %td %" G_GINT64_MODIFIER "x", site->position,
                                           site - frames, frames->native);
    char *name = g_hash_table_lookup(*callees, key);
    if (!name && g_hash_table_size(*callees) < MAX_NAMES) {
        name = name_from_caller(self, frames, count) ?: g_strdup(UNNAMED_NATIVE);
        g_hash_table_insert(*callees, g_steal_pointer(&key), name);
    }
    return name ?: UNNAMED_NATIVE;
}

const char *lua_name(struct lua_names *self, const struct lua_frame *frames, size_t count)
{
    if (!frames->prototype)
        return name_native(self, frames, count);
    if (!frames->prototype->name)
        frames->prototype->name = name_prototype(self, frames, count);
    return frames->prototype->name;
}
