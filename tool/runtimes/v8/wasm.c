/*
 * A frame has its instance, which leads through the heap to a NativeModule, the C++ object that
 * owns the code. Nothing describes that, so its fields are known by what they point to:
 *
 *   wire_bytes_        the module as it was loaded, which has the names
 *   main_jump_table_   the next field: a WasmCode, whose first word points back
 *   owned_code_        later: a std::map from an address to its WasmCode, whose root points back
 *   new_owned_code_    the next field: a std::vector of those that are not yet in the map
 */
#include "runtimes/v8/wasm.h"

#include "runtimes/runtime.h"
#include "runtimes/v8/wasm_names.h"

enum {
    MAX_MODULES = 16,
    INSTANCE_WORDS = 48,
    NATIVE_MODULE_WORDS = 128,
    MAX_TREE_DEPTH = 64,
    MAX_NEW_CODE = 1 << 20,
    BATCH = 256,

    MODULE_MANAGED = 24,
    MANAGED_DESTRUCTOR = 8,
    DESTRUCTOR_POINTER = 24,

    CODE_OWNER = 0,
    CODE_START = 8,
    LIFTOFF = 1,
};

struct wasm_module {
    uint64_t address;
    uint64_t first_code; /* V8 chooses that address at random, so it tells this from a successor */
    uint64_t map;
    struct v8_heap *heap; /* in which an instance was last seen */
    struct wasm_names *names;
};

/* As libstdc++ has them. */
struct tree_node {
    uint64_t colour, parent, left, right, key, value;
};

struct code_lists {
    uint64_t colour, root, leftmost, rightmost, count;
    uint64_t new_start, new_end;
};

static void free_module(void *module)
{
    struct wasm_module *self = module;
    v8_heap_unref(self->heap);
    wasm_names_free(self->names);
    g_free(self);
}

void v8_wasm_init(struct v8_wasm *wasm, struct v8_heaps *heaps)
{
    *wasm = (struct v8_wasm){heaps, g_ptr_array_new_with_free_func(free_module)};
}

void v8_wasm_clear(struct v8_wasm *wasm)
{
    g_ptr_array_unref(wasm->modules);
}

/* The first of an object's fields to be of either type. */
static struct v8_object find_field(struct v8_reader *reader, const struct v8_object *object,
                                   int32_t type, int32_t other_type)
{
    uint64_t words[INSTANCE_WORDS];
    size_t count = process_read(reader->process, object->address, words, sizeof words) / WORD_SIZE;
    for (size_t i = 1; i < count; i++) {
        struct v8_object field = v8_object(reader, words[i]);
        if (field.type == type || field.type == other_type)
            return field;
    }
    return (struct v8_object){.type = V8_UNREADABLE};
}

/* In later releases a frame has the instance's trusted half, which leads to the other. */
static uint64_t native_module_of(struct v8_reader *reader, const struct v8_object *instance)
{
    const struct v8_layout *layout = &reader->layout;
    struct v8_object module =
        find_field(reader, instance, layout->wasm_module_type, layout->wasm_instance_type);
    if (module.type == layout->wasm_instance_type)
        module = find_field(reader, &module, layout->wasm_module_type, V8_NO_TYPE);
    struct v8_object managed = v8_follow(reader, &module, MODULE_MANAGED);
    uint64_t destructor = v8_field(&managed, MANAGED_DESTRUCTOR);
    return destructor ? v8_word(reader, v8_word(reader, destructor + DESTRUCTOR_POINTER)) : 0;
}

static bool read_module(const struct v8_reader *reader, struct wasm_module *module,
                        struct range *wire_bytes)
{
    uint64_t words[NATIVE_MODULE_WORDS], address = module->address;
    size_t count = process_read(reader->process, address, words, sizeof words) / WORD_SIZE, i = 2;
    while (i < count &&
           !(v8_is_pointer(words[i]) && v8_word(reader, words[i] + CODE_OWNER) == address))
        i++;
    if (i >= count)
        return false;
    module->first_code = v8_word(reader, words[i] + CODE_START);
    wire_bytes->start = v8_word(reader, words[i - 2]);
    wire_bytes->end = wire_bytes->start + v8_word(reader, words[i - 2] + WORD_SIZE);
    for (; i + 2 < count; i++) {
        module->map = address + i * WORD_SIZE;
        uint64_t root = words[i + 1];
        if (root ? v8_is_pointer(root) && v8_word(reader, root + WORD_SIZE) == module->map
                 : words[i + 2] == module->map)
            return true;
    }
    return false;
}

static struct wasm_module *find_module(struct v8_wasm *wasm, uint64_t hint)
{
    struct v8_reader *reader = wasm->heaps->reader;
    struct v8_object instance = v8_object(reader, hint);
    struct wasm_module found = {.heap = v8_heaps_find(wasm->heaps, instance.address)};
    struct range wire_bytes;
    if (!found.heap || !(found.address = native_module_of(reader, &instance)) ||
        !read_module(reader, &found, &wire_bytes))
        return NULL;
    v8_heap_ref(found.heap);
    for (guint i = 0; i < wasm->modules->len && !found.names; i++) {
        struct wasm_module *known = wasm->modules->pdata[i];
        if (known->address == found.address && known->first_code == found.first_code) {
            found.names = g_steal_pointer(&known->names);
            g_ptr_array_remove_index(wasm->modules, i);
        }
    }
    found.names = found.names ?: wasm_names_read(reader->process, wire_bytes);
    if (wasm->modules->len == MAX_MODULES)
        g_ptr_array_remove_index(wasm->modules, 0);
    g_ptr_array_add(wasm->modules, g_memdup2(&found, sizeof found));
    return wasm->modules->pdata[wasm->modules->len - 1];
}

/* Each gives the WasmCode that starts last, at or before the pc. */
static uint64_t search_tree(const struct v8_reader *reader, uint64_t root, uint64_t pc)
{
    uint64_t best = 0;
    struct tree_node node;
    for (int depth = 0;
         root && depth < MAX_TREE_DEPTH && PROCESS_READ(reader->process, root, &node); depth++) {
        best = node.key <= pc ? node.value : best;
        root = node.key <= pc ? node.right : node.left;
    }
    return best;
}

static uint64_t search_vector(const struct v8_reader *reader, struct range vector, uint64_t pc)
{
    uint64_t best = 0, best_start = 0, codes[BATCH], starts[BATCH];
    for (vector.end = MIN(vector.end, vector.start + (uint64_t)MAX_NEW_CODE * WORD_SIZE);
         vector.start < vector.end; vector.start += sizeof codes) {
        size_t count = process_read(reader->process, vector.start, codes,
                                    MIN(sizeof codes, vector.end - vector.start)) /
                       WORD_SIZE;
        struct iovec fields[BATCH];
        for (size_t i = 0; i < count; i++)
            fields[i] = (struct iovec){(void *)(codes[i] + CODE_START), WORD_SIZE};
        if (count == 0 ||
            !process_gather(reader->process, fields, count, starts, count * WORD_SIZE))
            break;
        for (size_t i = 0; i < count; i++) {
            if (starts[i] <= pc && starts[i] > best_start) {
                best_start = starts[i];
                best = codes[i];
            }
        }
    }
    return best;
}

static bool holds_pc(const struct v8_reader *reader, uint64_t code, uint64_t pc,
                     struct v8_identity *identity, struct v8_wasm_find *found)
{
    struct v8_object *fields = &found->fields;
    *fields = (struct v8_object){code};
    process_read(reader->process, code, fields->bytes, sizeof fields->bytes);
    uint64_t start = v8_field(fields, CODE_START);
    uint32_t size = v8_field(fields, reader->layout.release->wasm.size);
    *identity = (struct v8_identity){
        {start, start + size}, V8_WASM, found->module->heap, found->module->first_code};
    return v8_field(fields, CODE_OWNER) == found->module->address &&
           range_holds(identity->extent, pc);
}

bool v8_wasm_find(struct v8_wasm *wasm, uint64_t pc, const struct v8_hints *hints,
                  struct v8_identity *identity, struct v8_wasm_find *found)
{
    const struct v8_reader *reader = wasm->heaps->reader;
    for (size_t i = 0; i < G_N_ELEMENTS(hints->instances); i++) {
        struct code_lists lists;
        if (!(found->module = find_module(wasm, hints->instances[i])) ||
            !PROCESS_READ(reader->process, found->module->map, &lists))
            continue;
        if (holds_pc(reader, search_tree(reader, lists.root, pc), pc, identity, found) ||
            holds_pc(reader,
                     search_vector(reader, (struct range){lists.new_start, lists.new_end}, pc), pc,
                     identity, found))
            return true;
    }
    return false;
}

static struct v8_function name_function(const struct v8_wasm_find *found, int32_t index)
{
    return (struct v8_function){index < 0 ? g_strdup("wasm-stub")
                                          : wasm_names_find(found->module->names, index)};
}

/* Its tables lie together: traps, relocations, source positions, inlinings. */
static bool read_inlinings(const struct v8_reader *reader, const struct v8_wasm_find *found,
                           struct v8_code *code)
{
    const struct v8_wasm_layout *layout = &reader->layout.release->wasm;
    struct {
        uint32_t code, relocations, positions, inlinings;
    } sizes;
    memcpy(&sizes, found->fields.bytes + layout->size, sizeof sizes);
    uint32_t traps = v8_field(&found->fields, layout->index - (int32_t)sizeof traps);
    uint64_t size = (uint64_t)sizes.positions + sizes.inlinings;
    if (sizes.inlinings == 0 || size > V8_MAX_TABLE)
        return sizes.inlinings == 0;
    g_autofree uint8_t *bytes =
        process_copy(reader->process,
                     v8_field(&found->fields, layout->tables) + traps + sizes.relocations, size);
    struct cursor tables = cursor_of(bytes, size);
    code->positions = v8_positions_decode(&reader->layout, cursor_split(&tables, sizes.positions));
    while (tables.left) {
        int32_t index = (int32_t)cursor_u32(&tables);
        cursor_u8(&tables); /* whether it was a tail call */
        if (!v8_module_add_call(code->module, name_function(found, index), cursor_u64(&tables)))
            return false;
    }
    /* With no lines to show, frames need differ only in their calls. */
    for (guint i = 0; i < code->positions->len; i++) {
        uint64_t *position = &g_array_index(code->positions, struct v8_stretch, i).position;
        *position = v8_position_in(v8_call_of(*position), 1);
    }
    code->leaf_positions =
        v8_positions_spread(code->module, code->positions, v8_instructions(code), code->exits);
    return !tables.has_failed;
}

bool v8_wasm_read(const struct v8_wasm *wasm, const struct v8_wasm_find *found,
                  struct v8_code *code)
{
    const struct v8_reader *reader = wasm->heaps->reader;
    const struct v8_release *release = reader->layout.release;
    int32_t index = (int32_t)v8_field(&found->fields, release->wasm.index);
    unsigned tier = v8_field(&found->fields, release->wasm.flags) >> release->wasm.tier_shift & 3;
    code->module = v8_module_new(name_function(found, index), tier == 0         ? TIER_UNKNOWN
                                                              : tier == LIFTOFF ? TIER_BASELINE
                                                                                : TIER_OPTIMIZED);
    /* Earlier releases inline only if an experimental flag tells them to. */
    return release->version < VERSION(12, 9) || read_inlinings(reader, found, code);
}
