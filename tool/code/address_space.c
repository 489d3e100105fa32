#include "code/address_space.h"

#include <inttypes.h>

static GHashTable *listing_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)code_unref);
}

void address_space_init(struct address_space *space, struct process process, struct sites *sites,
                        struct mapped_files *files, const struct source_type *const *source_types)
{
    *space = (struct address_space){.files = files, .listed = listing_new()};
    process_context_init(&space->context, process, sites);
    space->context.common = mapped_files_common(files);
    source_set_init(&space->sources, &space->context, source_types);
    range_map_init(&space->matched, &space->context);
    range_map_init(&space->mappings, &space->context);
}

void address_space_clear(struct address_space *space)
{
    source_set_clear(&space->sources);
    g_hash_table_unref(space->listed);
    range_map_clear(&space->matched);
    range_map_clear(&space->mappings);
    process_context_clear(&space->context);
}

static struct range extent(const struct code *mapped)
{
    return g_array_index(mapped->ranges, struct range, 0);
}

static void add_copy(struct address_space *space, const struct code *original, uint64_t start,
                     uint64_t end)
{
    if (start >= end)
        return;
    g_autoptr(Code) copy = mapped_code_copy(original, start, end);
    range_map_add(&space->mappings, copy);
    source_set_consider(&space->sources, copy);
}

/* JITs change the protection of their memory all the time, so what is the same is left as it is. */
static void add_mapping(struct address_space *space, const struct code *code)
{
    struct range range = extent(code);
    for (uint64_t at = range.start; at < range.end;) {
        struct code *old = range_map_first(&space->mappings, at, range.end);
        struct range other = old ? extent(old) : (struct range){range.end, range.end};
        if (old && !code_is_same(old, code)) {
            g_autoptr(Code) replaced = code_ref(old);
            range_map_remove(replaced);
            add_copy(space, replaced, other.start, range.start);
            add_copy(space, replaced, range.end, other.end);
            continue;
        }
        add_copy(space, code, at, other.start);
        if (old)
            old->first_seen = MIN(old->first_seen, code->first_seen);
        at = other.end;
    }
}

void address_space_map(struct address_space *space, const struct mapping *mapping, uint64_t time)
{
    if (mapping->start >= mapping->end)
        return;
    g_autoptr(Code) code = mapped_files_map(space->files, &space->context.process, mapping);
    code->first_seen = time;
    if (code->module->kind == FRAME_JIT && mapping->inode && mapping->offset == 0 &&
        !g_ptr_array_find_with_equal_func(space->context.marked_files, mapping->path, g_str_equal,
                                          NULL))
        g_ptr_array_add(space->context.marked_files, g_strdup(mapping->path));
    add_mapping(space, code);
}

void address_space_inherit(struct address_space *child, const struct address_space *parent)
{
    struct forebear *forebears = child->context.forebears;
    forebears[0] = (struct forebear){parent->context.process.pid, parent->context.known_since};
    memcpy(forebears + 1, parent->context.forebears, (MAX_FOREBEARS - 1) * sizeof *forebears);
    for (const struct code *code = NULL;
         (code = range_map_first(&parent->mappings, code ? extent(code).end : 0, UINT64_MAX));)
        add_copy(child, code, extent(code).start, extent(code).end);
}

bool address_space_read(struct address_space *space, uint64_t since)
{
    bool has_new_file = false;
    g_autoptr(GHashTable) earlier = space->listed;
    space->listed = listing_new();
    space->read_at = clock_now();

    g_autoptr(GArray) mappings = process_mappings(&space->context.process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        /* The kernel only emulates that page. With no file behind it, it would pass for a JIT's. */
        if (!mapping->executable || strcmp(mapping->path, "[vsyscall]") == 0)
            continue;
        char *line = g_strdup_printf("%" PRIx64 "-%" PRIx64 " %" PRIx64 " %" PRIu64, mapping->start,
                                     mapping->end, mapping->offset, mapping->inode);
        struct code *code = g_hash_table_lookup(earlier, line);
        if (!code || !code->map) {
            has_new_file |= !code && mapping->inode;
            address_space_map(space, mapping, since);
            code = range_map_find(&space->mappings, mapping->start);
            /* A file may be mapped without its headers, which then cannot vouch for it. */
            if (code && !code_is_unchanged(code, &space->context.process))
                code_drop_fingerprint(code);
        }
        if (code)
            g_hash_table_insert(space->listed, line, code_ref(code));
        else
            g_free(line);
    }
    return has_new_file;
}

void address_space_refresh(struct address_space *space)
{
    uint64_t now = clock_now();
    if (!rate_limit_allows(&space->rereads, now))
        return;
    /* A program that is loading its libraries, however slowly, must not be left half known. */
    if (!address_space_read(space, now))
        rate_limit_spend(&space->rereads, now);
}
