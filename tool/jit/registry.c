#include "jit/registry.h"

#define PASS_INTERVAL (50 * MILLISECOND)

enum depth {
    UNTIL_KNOWN,
    WHOLE_LIST,       /* trusting the entries that look the same */
    WITH_FINGERPRINTS /* trusting none */
};

struct entry {
    struct registration registration;
    struct code *code; /* NULL if it made no sense */
    uint64_t walk_number;
    bool is_new;
};

static void set_code(struct registry *registry, struct entry *entry, struct code *code)
{
    if (entry->code) {
        range_map_remove(entry->code);
        g_hash_table_remove(registry->owners, entry->code);
        code_unref(entry->code);
    }
    entry->code = code;
    if (code)
        g_hash_table_add(registry->owners, code);
}

void registry_init(struct registry *registry, const struct registry_ops *ops)
{
    registry->ops = ops;
    registry->entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    registry->owners = g_hash_table_new(NULL, NULL);
    registry->walk.visited = g_ptr_array_new();
}

static gboolean unload_if_not_passed(void *key G_GNUC_UNUSED, void *entry, void *context)
{
    struct registry *registry = context;
    bool is_gone = ((struct entry *)entry)->walk_number < registry->walk.number;
    if (is_gone)
        set_code(registry, entry, NULL);
    return is_gone;
}

void registry_close(struct source *source)
{
    struct registry *registry = (struct registry *)source;
    registry->walk.number = UINT64_MAX;
    g_hash_table_foreach_remove(registry->entries, unload_if_not_passed, registry);
    g_hash_table_unref(registry->entries);
    g_hash_table_unref(registry->owners);
    g_ptr_array_unref(registry->walk.visited);
}

static bool is_same(struct registry *registry, struct entry *entry, const struct registration *now)
{
    if (memcmp(&entry->registration, now, sizeof *now) != 0)
        return false;
    if (!entry->code)
        return registry->walk.depth != WITH_FINGERPRINTS;
    if (registry->walk.depth == WHOLE_LIST || entry->code->is_broken)
        return !entry->code->is_broken;
    return code_is_unchanged(entry->code, source_process(&registry->source));
}

void registry_notice_full(struct source *source)
{
    source_notice(source, "a JIT's registry has more than %d entries; the rest go unnamed",
                  MAX_REGISTERED);
}

static bool is_full(struct registry *registry)
{
    if (g_hash_table_size(registry->entries) < MAX_REGISTERED)
        return false;
    registry_notice_full(&registry->source);
    return true;
}

bool registry_visit(struct registry *registry, struct registration registration)
{
    struct entry *entry =
        g_hash_table_lookup(registry->entries, GSIZE_TO_POINTER(registration.entry));
    if (entry ? entry->walk_number == registry->walk.number : is_full(registry))
        return false;
    if (!entry) {
        entry = g_new0(struct entry, 1);
        g_hash_table_insert(registry->entries, GSIZE_TO_POINTER(registration.entry), entry);
    }
    entry->walk_number = registry->walk.number;
    entry->is_new = !is_same(registry, entry, &registration);
    if (entry->is_new) {
        set_code(registry, entry, NULL);
        entry->registration = registration;
        set_code(registry, entry, registry->ops->load(registry, &registration));
    }
    g_ptr_array_add(registry->walk.visited, entry);
    registry->walk.heads = registry->walk.heads * 31 + registration.entry + entry->is_new;
    return entry->is_new || registry->walk.depth != UNTIL_KNOWN;
}

static void place(struct registry *registry, struct code *code)
{
    struct range_map *map = &registry->source.map;
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        map->context->has_lost_code |= range_map_first(map, range.start, range.end) != NULL;
    }
    range_map_add(map, code);
}

/* Oldest first, so that where a JIT has left an old entry in place, the newer one wins. */
static void place_visited(struct registry *registry)
{
    bool has_added = false;
    for (guint i = registry->walk.visited->len; i-- > 0;) {
        struct entry *entry = registry->walk.visited->pdata[i];
        if (entry->code && !entry->code->map && (entry->is_new || has_added)) {
            place(registry, entry->code);
            has_added = true;
        }
    }
    g_ptr_array_set_size(registry->walk.visited, 0);
}

/* Returns whether it reached the end. */
static bool walk(struct registry *registry, enum depth depth)
{
    registry->walk.number++;
    registry->walk.heads = 0;
    registry->walk.depth = depth;
    bool has_ended = registry->ops->walk(registry);
    place_visited(registry);
    return has_ended;
}

static void pass(struct registry *registry)
{
    uint64_t now = clock_now();
    if (!rate_limit_allows(&registry->rate_limit, now))
        return;
    if (walk(registry, registry->has_doubts ? WITH_FINGERPRINTS : WHOLE_LIST))
        g_hash_table_foreach_remove(registry->entries, unload_if_not_passed, registry);
    registry->may_have_changed = registry->has_doubts = false;
    rate_limit_spend(&registry->rate_limit, now);
    registry->passed_at = now;
}

void registry_poll(struct source *source)
{
    struct registry *registry = (struct registry *)source;
    walk(registry, UNTIL_KNOWN);
    registry->may_have_changed |= registry->walk.heads != registry->last_heads;
    registry->last_heads = registry->walk.heads;
    if (registry->may_have_changed || clock_now() - registry->passed_at > PASS_INTERVAL)
        pass(registry);
}

void registry_search(struct source *source, uint64_t address)
{
    struct registry *registry = (struct registry *)source;
    walk(registry, UNTIL_KNOWN);
    if (range_map_find(&source->map, address))
        return;
    registry->has_doubts = true;
    pass(registry);
}
