#include "jit/registry.h"

#define PASS_INTERVAL (50 * MILLISECOND)

enum {
    MAX_ENTRIES = 1 << 20,
    LOADED_AT_ONCE = 1024,
    /* A slice takes a few milliseconds. An entry costs 1, or more if its contents are read. */
    SLICE = 4096,
    COST_OF_CONTENTS = 4,
};

enum depth {
    UNTIL_KNOWN,
    WHOLE_LIST,       /* trusting the entries that look the same */
    WITH_FINGERPRINTS /* trusting none */
};

struct entry {
    struct registration registration;
    struct code *code; /* NULL if it made no sense */
    uint64_t walk_number;
    uint32_t digest;
    bool is_outline, is_new;
};

static void set_code(struct registry *registry, struct entry *entry, struct code *code)
{
    if (entry->code) {
        range_map_remove(entry->code);
        g_hash_table_remove(registry->owners, entry->code);
        code_unref(entry->code);
    }
    entry->code = code;
    entry->is_outline = code && code->module == registry->outline_module;
    if (code)
        g_hash_table_insert(registry->owners, code, entry);
}

static void unload(struct registry *registry, struct entry *entry)
{
    registry->source.map.context->has_lost_code |= entry->is_outline;
    set_code(registry, entry, NULL);
}

void registry_init(struct registry *registry, const struct registry_ops *ops)
{
    registry->ops = ops;
    registry->entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    registry->owners = g_hash_table_new(NULL, NULL);
    registry->outline_module = module_new_bare(FRAME_JIT, JIT_PATH);
    registry->walk.visited = g_ptr_array_new();
    range_map_init(&registry->outlines, registry->source.map.context);
}

static gboolean unload_if_not_passed(void *key G_GNUC_UNUSED, void *entry, void *context)
{
    struct registry *registry = context;
    bool is_gone = ((struct entry *)entry)->walk_number < registry->pass.first_walk;
    if (is_gone)
        unload(registry, entry);
    return is_gone;
}

void registry_close(struct source *source)
{
    struct registry *registry = (struct registry *)source;
    registry->pass.first_walk = UINT64_MAX;
    g_hash_table_foreach_remove(registry->entries, unload_if_not_passed, registry);
    g_hash_table_unref(registry->entries);
    g_hash_table_unref(registry->owners);
    g_ptr_array_unref(registry->walk.visited);
    range_map_clear(&registry->outlines);
    module_unref(registry->outline_module);
}

static bool fits_outline(struct registry *registry, const struct entry *entry)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    return registry->ops->outline(registry, &entry->registration, ranges) == entry->digest &&
           ranges->len > 0;
}

static bool is_same(struct registry *registry, struct entry *entry, const struct registration *now)
{
    if (memcmp(&entry->registration, now, sizeof *now) != 0)
        return false;
    if (!entry->code)
        return registry->walk.depth != WITH_FINGERPRINTS;
    if (registry->walk.depth == WHOLE_LIST || entry->code->is_broken)
        return !entry->code->is_broken;
    registry->walk.allowance -= COST_OF_CONTENTS;
    return entry->is_outline ? fits_outline(registry, entry)
                             : code_is_unchanged(entry->code, source_process(&registry->source));
}

/* No sample is ever given an outline, so its going is no loss of code: hence its lifetime. */
static struct code *read_outline(struct registry *registry, struct entry *entry)
{
    if (!registry->ops->outline || g_hash_table_size(registry->entries) <= LOADED_AT_ONCE)
        return NULL;
    g_autoptr(Code) code = code_new(module_ref(registry->outline_module), LIFETIME_PERMANENT);
    entry->digest = registry->ops->outline(registry, &entry->registration, code->ranges);
    return code->ranges->len ? g_steal_pointer(&code) : NULL;
}

static bool is_full(struct registry *registry)
{
    if (g_hash_table_size(registry->entries) < MAX_ENTRIES)
        return false;
    source_notice(&registry->source,
                  "a JIT's registry has more than %d entries; the rest go unnamed", MAX_ENTRIES);
    return true;
}

bool registry_visit(struct registry *registry, struct registration registration)
{
    struct entry *entry =
        g_hash_table_lookup(registry->entries, GSIZE_TO_POINTER(registration.entry));
    if (entry ? entry->walk_number == registry->walk.number : is_full(registry))
        return false;
    if (registry->walk.allowance-- <= 0) {
        registry->walk.stopped_at = registration.entry;
        return false;
    }
    if (!entry) {
        entry = g_new0(struct entry, 1);
        g_hash_table_insert(registry->entries, GSIZE_TO_POINTER(registration.entry), entry);
    }
    entry->walk_number = registry->walk.number;
    entry->is_new = !is_same(registry, entry, &registration);
    if (entry->is_new) {
        unload(registry, entry);
        entry->registration = registration;
        struct code *outline = read_outline(registry, entry);
        set_code(registry, entry, outline ? outline : registry->ops->load(registry, &registration));
        registry->walk.allowance -= COST_OF_CONTENTS;
    }
    g_ptr_array_add(registry->walk.visited, entry);
    registry->walk.heads = registry->walk.heads * 31 + registration.entry + entry->is_new;
    return entry->is_new || registry->walk.depth != UNTIL_KNOWN;
}

/* Some code or outline that the entry's overlaps, or NULL. */
static struct code *find_rival(struct registry *registry, const struct entry *entry)
{
    struct code *rival = NULL;
    for (guint i = 0; !rival && i < entry->code->ranges->len; i++) {
        struct range range = g_array_index(entry->code->ranges, struct range, i);
        if (!(rival = range_map_first(&registry->source.map, range.start, range.end)))
            rival = range_map_first(&registry->outlines, range.start, range.end);
    }
    return rival;
}

/* False if it has to give way to an entry that an earlier slice of this pass has met. */
static bool place(struct registry *registry, struct entry *entry, bool is_resumed)
{
    for (struct code *rival; (rival = find_rival(registry, entry));) {
        const struct entry *owner = g_hash_table_lookup(registry->owners, rival);
        if (is_resumed && owner->walk_number >= registry->pass.first_walk &&
            owner->walk_number < registry->walk.number)
            return false;
        registry->source.map.context->has_lost_code = true;
        range_map_remove(rival);
    }
    range_map_add(entry->is_outline ? &registry->outlines : &registry->source.map, entry->code);
    return true;
}

/* Oldest first, so that where a JIT has left an old entry in place, the newer one wins. */
static void place_visited(struct registry *registry, bool is_resumed)
{
    bool has_added = false;
    for (guint i = registry->walk.visited->len; i-- > 0;) {
        struct entry *entry = registry->walk.visited->pdata[i];
        if (entry->code && !entry->code->map && (entry->is_new || has_added))
            has_added |= place(registry, entry, is_resumed);
    }
    g_ptr_array_set_size(registry->walk.visited, 0);
}

/* From the head, or from an entry. Returns whether it reached the end. */
static bool walk(struct registry *registry, enum depth depth, uint64_t from)
{
    /* Polls that no sample has prompted are the preparations for attaching, and can take long. */
    const struct process_context *context = registry->source.map.context;
    const struct registry_ops *ops = registry->ops;
    bool is_sliced = ops->resume && (context->time || context->polls <= 1);
    registry->walk.number++;
    registry->walk.heads = registry->walk.stopped_at = 0;
    registry->walk.depth = depth;
    registry->walk.allowance = is_sliced ? SLICE : INT64_MAX;
    bool has_ended = from && ops->resume ? ops->resume(registry, from) : ops->walk(registry);
    place_visited(registry, from);
    return has_ended;
}

static void begin_pass(struct registry *registry, uint64_t first_walk)
{
    registry->pass.first_walk = first_walk;
    registry->pass.depth = registry->has_doubts ? WITH_FINGERPRINTS : WHOLE_LIST;
    registry->may_have_changed = registry->has_doubts = false;
}

/* If there is more that is new than fits in a slice, a pass takes up the rest. */
static void walk_newest(struct registry *registry)
{
    walk(registry, UNTIL_KNOWN, 0);
    if (registry->walk.stopped_at) {
        begin_pass(registry, registry->walk.number);
        registry->pass.next_entry = registry->walk.stopped_at;
        registry->pass.is_urgent = true;
    }
}

static void advance_pass(struct registry *registry)
{
    uint64_t now = clock_now();
    /* Samples that have queued behind a slice must not each ask for another. */
    uint64_t sample_time = registry->source.map.context->time;
    if (registry->pass.is_urgent ? sample_time && sample_time < registry->pass.ended_at
                                 : !rate_limit_allows(&registry->rate_limit, now))
        return;
    if (!registry->pass.next_entry)
        begin_pass(registry, registry->walk.number + 1);
    bool has_ended = walk(registry, registry->pass.depth, registry->pass.next_entry);
    if (has_ended)
        g_hash_table_foreach_remove(registry->entries, unload_if_not_passed, registry);
    if (!registry->pass.is_urgent)
        rate_limit_spend(&registry->rate_limit, now);
    registry->pass.next_entry = registry->walk.stopped_at;
    registry->pass.is_urgent &= registry->pass.next_entry != 0;
    registry->pass.ended_at = now;
}

void registry_poll(struct source *source)
{
    struct registry *registry = (struct registry *)source;
    walk_newest(registry);
    registry->may_have_changed |= registry->walk.heads != registry->last_heads;
    registry->last_heads = registry->walk.heads;
    if (registry->may_have_changed || registry->pass.next_entry ||
        clock_now() - registry->pass.ended_at > PASS_INTERVAL)
        advance_pass(registry);
}

/* Whether the address has code now. What is loaded has been there for as long as its outline. */
static bool fill_in(struct registry *registry, uint64_t address)
{
    struct code *outline = range_map_find(&registry->outlines, address);
    struct entry *entry = outline ? g_hash_table_lookup(registry->owners, outline) : NULL;
    g_autoptr(Code) code = entry ? registry->ops->load(registry, &entry->registration) : NULL;
    if (code && fits_outline(registry, entry)) {
        uint64_t first_poll = outline->first_poll;
        code->first_seen = outline->first_seen;
        set_code(registry, entry, code_ref(code));
        place(registry, entry, false);
        code->first_poll = first_poll;
    } else if (outline) {
        outline->is_broken = registry->source.map.context->has_lost_code = true;
        range_map_remove(outline);
    }
    return range_map_find(&registry->source.map, address);
}

void registry_search(struct source *source, uint64_t address)
{
    struct registry *registry = (struct registry *)source;
    walk_newest(registry);
    if (fill_in(registry, address))
        return;
    registry->has_doubts = true;
    advance_pass(registry);
    fill_in(registry, address);
}
