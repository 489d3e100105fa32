#include "record/catalog.h"

#include "code/code.h"

/* Past this, known stacks are forgotten; one that comes again is written again, with a new id. */
enum {
    MAX_REMEMBERED_BYTES = 16 << 20,
    BYTES_BESIDE_KEY = 48, /* in the table and the allocator */
};

enum {
    MARKER_SIGNAL = OUTCOME_COUNT,
    MARKER_KERNEL,
    MARKER_COUNT
};

struct stack_key {
    uint32_t hash, depth;
    uint32_t inferred;
    uint32_t frames[];
};

struct catalog {
    struct scribe *scribe;
    uint32_t file, module_count, frame_count;
    uint32_t stack_count, stacks_before; /* counted on across files, so that an old id shows */
    struct module *markers;
    GHashTable *stacks; /* a key to its id */
    size_t remembered_bytes;
    struct stack_key *key;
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

struct catalog *catalog_new(struct scribe *scribe)
{
    struct catalog *catalog = g_new(struct catalog, 1);
    *catalog = (struct catalog){
        .scribe = scribe,
        .file = 1,
        .markers = module_new_bare(FRAME_MARKER, "[unspool]"),
        .stacks = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL),
        .key = g_malloc(key_size(MAX_KERNEL_FRAMES + 1 + MAX_FRAMES + 1)),
    };
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    module_unref(catalog->markers);
    g_hash_table_unref(catalog->stacks);
    g_free(catalog->key);
    g_free(catalog);
}

uint32_t catalog_file(const struct catalog *catalog)
{
    return catalog->file;
}

static void forget_stacks(struct catalog *catalog)
{
    g_hash_table_remove_all(catalog->stacks);
    catalog->remembered_bytes = 0;
}

void catalog_next_file(struct catalog *catalog)
{
    catalog->file++;
    catalog->module_count = catalog->frame_count = 0;
    catalog->stacks_before = catalog->stack_count %= INT32_MAX / OUTCOME_COUNT;
    forget_stacks(catalog);
}

static char *marker_name(uint64_t marker)
{
    if (marker == MARKER_SIGNAL || marker == MARKER_KERNEL)
        return g_strdup(marker == MARKER_SIGNAL ? "[signal]" : "[kernel]");
    return g_strconcat(INCOMPLETE_PREFIX, outcome_reason(marker), "]", NULL);
}

static uint32_t frame_id(struct catalog *catalog, struct module *module, uint64_t address)
{
    if (module->file != catalog->file) {
        module->file = catalog->file;
        module->id = ++catalog->module_count;
        g_clear_pointer(&module->frame_ids, g_hash_table_unref);
        module->frame_ids = g_hash_table_new(NULL, NULL);
        scribe_add(catalog->scribe,
                   (struct note){NOTE_MODULE, .place = {module_ref(module), module->id}});
    }
    uint32_t id =
        GPOINTER_TO_UINT(g_hash_table_lookup(module->frame_ids, GSIZE_TO_POINTER(address)));
    if (!id) {
        id = ++catalog->frame_count;
        g_hash_table_insert(module->frame_ids, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(id));
        char *name = module == catalog->markers ? marker_name(address) : NULL;
        scribe_add(catalog->scribe, (struct note){NOTE_FRAME, id,
                                                  .place = {module_ref(module), module->id,
                                                            catalog->file, address, name}});
    }
    return id;
}

static uint32_t site_frame_id(struct catalog *catalog, struct code_site *site)
{
    if (G_UNLIKELY(site->file != catalog->file)) {
        site->file = catalog->file;
        site->frame_id = rule_interrupts(&site->site.rule)
                             ? frame_id(catalog, catalog->markers, MARKER_SIGNAL)
                             : frame_id(catalog, site->module, site->address);
    }
    return site->frame_id;
}

static uint32_t add_stack(struct catalog *catalog, const struct stack_key *key,
                          enum outcome outcome)
{
    size_t size = key_size(key->depth);
    if (catalog->remembered_bytes > MAX_REMEMBERED_BYTES)
        forget_stacks(catalog);
    catalog->remembered_bytes += size + BYTES_BESIDE_KEY;
    uint32_t id = ++catalog->stack_count * OUTCOME_COUNT + outcome;
    g_hash_table_insert(catalog->stacks, g_memdup2(key, size), GUINT_TO_POINTER(id));
    uint32_t *frames = g_memdup2(key->frames, key->depth * sizeof *frames);
    scribe_add(catalog->scribe,
               (struct note){NOTE_STACK, id, .stack = {frames, key->depth, key->inferred}});
    return id;
}

uint32_t catalog_stack(struct catalog *catalog, const struct walk *walk,
                       const struct kernel_stack *kernel)
{
    if (scribe_is_swamped(catalog->scribe))
        return STACK_UNWRITTEN;
    struct stack_key *key = catalog->key;
    uint32_t depth = 0, hash = 0;
    for (; kernel && depth < kernel->depth; depth++)
        key->frames[depth] = frame_id(catalog, kernel->module, kernel->addresses[depth]);
    if (depth > 0 || (walk->depth == 0 && walk->outcome == OUTCOME_OK))
        key->frames[depth++] = frame_id(catalog, catalog->markers, MARKER_KERNEL);
    for (size_t i = 0; i < walk->depth; i++)
        key->frames[depth++] = site_frame_id(catalog, (struct code_site *)walk->frames[i].site);
    if (walk->outcome != OUTCOME_OK)
        key->frames[depth++] = frame_id(catalog, catalog->markers, walk->outcome);
    for (uint32_t i = 0; i < depth; i++)
        hash = hash * 33 + key->frames[i];
    key->hash = hash;
    key->depth = depth;
    key->inferred = walk->inferred;

    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->stacks, key));
    return id ? id : add_stack(catalog, key, walk->outcome);
}

bool catalog_has_stack(const struct catalog *catalog, uint32_t stack)
{
    uint32_t number = stack / OUTCOME_COUNT;
    return number > catalog->stacks_before && number <= catalog->stack_count;
}

enum outcome catalog_outcome(uint32_t stack)
{
    return stack % OUTCOME_COUNT;
}
