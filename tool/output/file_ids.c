#include "output/file_ids.h"

#include "output/mapping_ids.h"

/* Past this, known stacks are forgotten; one that comes again is written again, with a new id. */
enum {
    MAX_REMEMBERED_BYTES = 16 << 20,
    BYTES_BESIDE_KEY = 48, /* in the table and the allocator */
};

struct stack_key {
    uint32_t hash, depth;
    uint32_t inferred;
    uint32_t frames[];
};

/* What the tables hold of a frame or a stack, in the place of a pointer. */
union entry {
    void *pointer;
    struct {
        uint32_t id : 31, is_timed : 1;
        union {
            struct role_search roles; /* a stack's */
            struct {
                uint32_t role : 8, layer : 24; /* a frame's */
            };
        };
    };
};

G_STATIC_ASSERT(sizeof(union entry) == sizeof(void *));

struct module_ids {
    struct layers *layers;
    GHashTable *frames; /* by address */
};

struct file_ids {
    struct recording_writer *writer;
    frame_handler *write_frame;
    void *context;
    struct mapping_ids *mappings;
    uint32_t frame_count, stack_count;
    GHashTable *modules; /* each to its struct module_ids */
    GHashTable *values;  /* a struct stack to its entry */
    GHashTable *stacks;  /* a key to its id */
    size_t remembered_bytes;
};

static size_t key_size(uint32_t depth)
{
    return sizeof(struct stack_key) + depth * sizeof(uint32_t);
}

static guint hash_key(const void *key)
{
    return ((const struct stack_key *)key)->hash;
}

static gboolean keys_equal(const void *left, const void *right)
{
    const struct stack_key *one = left, *other = right;
    return one->depth == other->depth && memcmp(one, other, key_size(one->depth)) == 0;
}

static void free_module_ids(void *ids)
{
    g_hash_table_unref(((struct module_ids *)ids)->frames);
    layers_unref(((struct module_ids *)ids)->layers);
    g_free(ids);
}

struct file_ids *file_ids_new(struct recording_writer *writer, frame_handler *write_frame,
                              void *context)
{
    struct file_ids *file_ids = g_new(struct file_ids, 1);
    *file_ids = (struct file_ids){
        writer,
        write_frame,
        context,
        mapping_ids_new(writer),
        .modules = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)module_unref, free_module_ids),
        .values = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)stack_unref, NULL),
        .stacks = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL)};
    return file_ids;
}

void file_ids_free(struct file_ids *file_ids)
{
    g_hash_table_unref(file_ids->values);
    g_hash_table_unref(file_ids->modules);
    g_hash_table_unref(file_ids->stacks);
    mapping_ids_free(file_ids->mappings);
    g_free(file_ids);
}

static gboolean is_stack_unused(void *stack, void *id G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    return g_atomic_ref_count_compare(&((struct stack *)stack)->references, 1);
}

static gboolean is_module_unused(void *module, void *ids G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    return g_atomic_ref_count_compare(&((struct module *)module)->references, 1);
}

void file_ids_forget_unused(struct file_ids *file_ids)
{
    g_hash_table_foreach_remove(file_ids->values, is_stack_unused, NULL);
    g_hash_table_foreach_remove(file_ids->modules, is_module_unused, NULL);
}

static const struct module_ids *ids_of(struct file_ids *file_ids, struct module *module)
{
    struct module_ids *ids = g_hash_table_lookup(file_ids->modules, module);
    if (ids)
        return ids;
    ids = g_new(struct module_ids, 1);
    *ids = (struct module_ids){mapping_ids_layers(file_ids->mappings, module),
                               g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(file_ids->modules, module_ref(module), ids);
    return ids;
}

static union entry find_frame(struct file_ids *file_ids, const struct module_ids *ids,
                              struct location location, bool is_timed)
{
    void *address = GSIZE_TO_POINTER(location.address);
    union entry frame = {g_hash_table_lookup(ids->frames, address)};
    bool is_new = !frame.id;
    if (is_new) {
        frame.id = ++file_ids->frame_count;
        frame.layer =
            mapping_ids_place(file_ids->mappings, ids->layers, location.module, location.address);
    }
    if (is_new || is_timed > frame.is_timed) {
        struct frame_use use = {frame.id, layers_id(ids->layers, frame.layer), location, is_new,
                                is_timed};
        frame.is_timed = is_timed;
        frame.role = file_ids->write_frame(file_ids->context, &use);
        g_hash_table_insert(ids->frames, address, frame.pointer);
    }
    return frame;
}

/* Takes the key. */
static uint32_t add_stack(struct file_ids *file_ids, struct stack_key *key)
{
    if (file_ids->remembered_bytes > MAX_REMEMBERED_BYTES) {
        g_hash_table_remove_all(file_ids->stacks);
        file_ids->remembered_bytes = 0;
    }
    file_ids->remembered_bytes += key_size(key->depth) + BYTES_BESIDE_KEY;
    uint32_t id = ++file_ids->stack_count;
    g_hash_table_insert(file_ids->stacks, key, GUINT_TO_POINTER(id));
    recording_add_stack(file_ids->writer, id, key->frames, key->depth, key->inferred);
    return id;
}

static union entry add_value(struct file_ids *file_ids, struct stack *stack, bool is_timed)
{
    union entry entry = {.is_timed = is_timed};
    g_autofree struct stack_key *key = g_malloc(key_size(stack->depth));
    *key = (struct stack_key){0, stack->depth, stack->inferred};
    const struct module_ids *ids = NULL;
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (i == 0 || stack->frames[i].module != stack->frames[i - 1].module)
            ids = ids_of(file_ids, stack->frames[i].module);
        union entry frame = find_frame(file_ids, ids, stack->frames[i], is_timed);
        key->frames[i] = frame.id;
        key->hash = key->hash * 33 + frame.id;
        role_search_add(&entry.roles, frame.role, stack->frames[i].module->kind, false);
    }
    entry.id = GPOINTER_TO_UINT(g_hash_table_lookup(file_ids->stacks, key));
    if (!entry.id)
        entry.id = add_stack(file_ids, g_steal_pointer(&key));
    g_hash_table_insert(file_ids->values, stack_ref(stack), entry.pointer);
    return entry;
}

uint32_t file_ids_stack(struct file_ids *file_ids, struct stack *stack, bool is_timed,
                        struct role_search *roles)
{
    union entry entry = {g_hash_table_lookup(file_ids->values, stack)};
    if (!entry.id || is_timed > entry.is_timed)
        entry = add_value(file_ids, stack, is_timed);
    *roles = entry.roles;
    return entry.id;
}
