#include "record/catalog.h"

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

struct catalog {
    struct recording_writer *writer;
    frame_handler *write_frame;
    void *context;
    uint32_t file, module_count, frame_count, stack_count;
    GHashTable *stacks; /* a key to its id */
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

struct catalog *catalog_new(struct recording_writer *writer, frame_handler *write_frame,
                            void *context)
{
    static int files;
    struct catalog *catalog = g_new(struct catalog, 1);
    *catalog =
        (struct catalog){writer, write_frame, context, g_atomic_int_add(&files, 1) + 1,
                         .stacks = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL)};
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    g_hash_table_unref(catalog->stacks);
    g_free(catalog);
}

static uint32_t frame_id(struct catalog *catalog, struct location location)
{
    struct module *module = location.module;
    if (module->file != catalog->file) {
        module->file = catalog->file;
        module->id = ++catalog->module_count;
        g_clear_pointer(&module->frame_ids, g_hash_table_unref);
        module->frame_ids = g_hash_table_new(NULL, NULL);
        recording_add_module(catalog->writer,
                             &(struct recorded_module){module->id, module->path, module->build_id});
    }
    void *address = GSIZE_TO_POINTER(location.address);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(module->frame_ids, address));
    if (!id) {
        id = ++catalog->frame_count;
        g_hash_table_insert(module->frame_ids, address, GUINT_TO_POINTER(id));
        catalog->write_frame(catalog->context, id, location);
    }
    return id;
}

/* Takes the key. */
static uint32_t add_stack(struct catalog *catalog, struct stack_key *key)
{
    if (catalog->remembered_bytes > MAX_REMEMBERED_BYTES) {
        g_hash_table_remove_all(catalog->stacks);
        catalog->remembered_bytes = 0;
    }
    catalog->remembered_bytes += key_size(key->depth) + BYTES_BESIDE_KEY;
    uint32_t id = ++catalog->stack_count;
    g_hash_table_insert(catalog->stacks, key, GUINT_TO_POINTER(id));
    recording_add_stack(catalog->writer, id, key->frames, key->depth, key->inferred);
    return id;
}

uint32_t catalog_stack(struct catalog *catalog, struct stack *stack)
{
    if (stack->file == catalog->file)
        return stack->id;
    g_autofree struct stack_key *key = g_malloc(key_size(stack->depth));
    *key = (struct stack_key){0, stack->depth, stack->inferred};
    for (uint32_t i = 0; i < stack->depth; i++) {
        key->frames[i] = frame_id(catalog, stack->frames[i]);
        key->hash = key->hash * 33 + key->frames[i];
    }
    stack->file = catalog->file;
    stack->id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->stacks, key));
    if (!stack->id)
        stack->id = add_stack(catalog, g_steal_pointer(&key));
    return stack->id;
}
