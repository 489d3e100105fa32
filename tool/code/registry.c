#include "code/registry.h"

#define WHOLE_WALK_INTERVAL (50 * MILLISECOND)

enum {
    MAX_ENTRIES = 4 << 20
};

enum depth {
    UNTIL_KNOWN,
    WHOLE_LIST,    /* trusting the entries that look the same */
    WITH_WITNESSES /* trusting none */
};

struct entry {
    struct registration registration;
    struct code *code; /* NULL if it made no sense */
    uint64_t walk_number;
    bool is_new;
};

static void unload(struct entry *entry)
{
    if (entry->code)
        layer_remove(entry->code);
    g_clear_pointer(&entry->code, code_unref);
}

static void free_entry(void *entry)
{
    unload(entry);
    g_free(entry);
}

void registry_init(struct registry *registry, const struct registry_ops *ops)
{
    registry->ops = ops;
    registry->entries = g_hash_table_new_full(NULL, NULL, NULL, free_entry);
    registry->visited = g_ptr_array_new();
}

void registry_close(struct source *source)
{
    struct registry *registry = (struct registry *)source;
    g_hash_table_unref(registry->entries);
    g_ptr_array_unref(registry->visited);
}

static bool is_same(struct registry *registry, struct entry *entry, const struct registration *now)
{
    if (memcmp(&entry->registration, now, sizeof *now) != 0)
        return false;
    if (!entry->code)
        return registry->depth != WITH_WITNESSES;
    return registry->depth == WHOLE_LIST
               ? !entry->code->is_broken
               : code_is_unchanged(entry->code, source_process(&registry->source));
}

bool registry_visit(struct registry *registry, struct registration registration)
{
    struct entry *entry =
        g_hash_table_lookup(registry->entries, GSIZE_TO_POINTER(registration.entry));
    if (entry ? entry->walk_number == registry->walk_number
              : g_hash_table_size(registry->entries) >= MAX_ENTRIES)
        return false;
    if (!entry) {
        entry = g_new0(struct entry, 1);
        g_hash_table_insert(registry->entries, GSIZE_TO_POINTER(registration.entry), entry);
    }
    entry->walk_number = registry->walk_number;
    entry->is_new = !is_same(registry, entry, &registration);
    if (entry->is_new) {
        unload(entry);
        entry->registration = registration;
        entry->code = registry->ops->load(registry, &registration);
    }
    g_ptr_array_add(registry->visited, entry);
    registry->heads = registry->heads * 31 + registration.entry + entry->is_new;
    return entry->is_new || registry->depth != UNTIL_KNOWN;
}

/* Oldest first, so that where a JIT has left an old entry in place, the newer one wins. */
static void add_visited(struct registry *registry)
{
    bool has_added = false;
    for (guint i = registry->visited->len; i-- > 0;) {
        struct entry *entry = registry->visited->pdata[i];
        if (entry->code && !entry->code->layer && (entry->is_new || has_added)) {
            layer_add(&registry->source.layer, entry->code);
            has_added = true;
        }
    }
    g_ptr_array_set_size(registry->visited, 0);
}

static bool walk(struct registry *registry, enum depth depth)
{
    registry->depth = depth;
    registry->walk_number++;
    registry->heads = 0;
    bool followed = registry->ops->walk(registry);
    add_visited(registry);
    return followed;
}

static gboolean was_not_visited(void *key G_GNUC_UNUSED, void *entry, void *registry)
{
    return ((struct entry *)entry)->walk_number != ((struct registry *)registry)->walk_number;
}

static void walk_whole(struct registry *registry, enum depth depth, uint64_t now)
{
    if (!ration_allows(&registry->ration, now))
        return;
    if (walk(registry, depth))
        g_hash_table_foreach_remove(registry->entries, was_not_visited, registry);
    registry->walked_whole_at = now;
    registry->may_have_changed = false;
    ration_spend(&registry->ration, now);
}

void registry_poll(struct source *source)
{
    struct registry *registry = (struct registry *)source;
    walk(registry, UNTIL_KNOWN);
    registry->may_have_changed |= registry->heads != registry->last_heads;
    registry->last_heads = registry->heads;

    uint64_t now = clock_now();
    if (registry->may_have_changed || now - registry->walked_whole_at > WHOLE_WALK_INTERVAL)
        walk_whole(registry, WHOLE_LIST, now);
}

void registry_search(struct source *source, uint64_t address)
{
    struct registry *registry = (struct registry *)source;
    walk(registry, UNTIL_KNOWN);
    if (!layer_find(&source->layer, address))
        walk_whole(registry, WITH_WITNESSES, clock_now());
}
