#include "code/layout.h"

#include <inttypes.h>

static GHashTable *listing_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)code_unref);
}

void layout_init(struct layout *layout, struct process process, struct sites *sites,
                 struct files *files, const struct source_type *const *source_types)
{
    *layout = (struct layout){.files = files, .listed = listing_new()};
    space_init(&layout->space, process, sites);
    source_set_init(&layout->sources, &layout->space, source_types);
    layer_init(&layout->recalled, &layout->space);
    layer_init(&layout->mappings, &layout->space);
}

void layout_clear(struct layout *layout)
{
    source_set_clear(&layout->sources);
    g_hash_table_unref(layout->listed);
    layer_clear(&layout->recalled);
    layer_clear(&layout->mappings);
    space_clear(&layout->space);
}

static struct range extent(const struct code *mapped)
{
    return g_array_index(mapped->ranges, struct range, 0);
}

static void add_copy(struct layout *layout, const struct code *original, uint64_t start,
                     uint64_t end)
{
    if (start >= end)
        return;
    g_autoptr(Code) copy = mapped_code_copy(original, start, end);
    layer_add(&layout->mappings, copy);
    source_set_consider(&layout->sources, copy);
}

/* JITs change the protection of their memory all the time, so what is the same is left as it is. */
static void add_mapping(struct layout *layout, const struct code *code)
{
    struct range range = extent(code);
    for (uint64_t at = range.start; at < range.end;) {
        struct code *old = layer_first(&layout->mappings, at, range.end);
        struct range other = old ? extent(old) : (struct range){range.end, range.end};
        if (old && !code_is_same(old, code)) {
            g_autoptr(Code) replaced = code_ref(old);
            layer_remove(replaced);
            add_copy(layout, replaced, other.start, range.start);
            add_copy(layout, replaced, range.end, other.end);
            continue;
        }
        add_copy(layout, code, at, other.start);
        if (old)
            old->first_seen = MIN(old->first_seen, code->first_seen);
        at = other.end;
    }
}

void layout_map(struct layout *layout, const struct mapping *mapping, uint64_t time)
{
    if (mapping->start >= mapping->end)
        return;
    g_autoptr(Code) code = files_map(layout->files, &layout->space.process, mapping);
    code->first_seen = time;
    if (code->module->kind == FRAME_JIT && mapping->inode && mapping->offset == 0 &&
        !g_ptr_array_find_with_equal_func(layout->space.marked_files, mapping->path, g_str_equal,
                                          NULL))
        g_ptr_array_add(layout->space.marked_files, g_strdup(mapping->path));
    add_mapping(layout, code);
}

void layout_inherit(struct layout *child, const struct layout *parent)
{
    for (const struct code *code = NULL;
         (code = layer_first(&parent->mappings, code ? extent(code).end : 0, UINT64_MAX));)
        add_copy(child, code, extent(code).start, extent(code).end);
}

bool layout_read(struct layout *layout, uint64_t since)
{
    bool has_new_file = false;
    g_autoptr(GHashTable) earlier = layout->listed;
    layout->listed = listing_new();
    layout->read_at = clock_now();

    g_autoptr(GArray) mappings = process_mappings(&layout->space.process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        /* The kernel only emulates that page. With no file behind it, it would pass for a JIT's. */
        if (!mapping->executable || strcmp(mapping->path, "[vsyscall]") == 0)
            continue;
        char *line = g_strdup_printf("%" PRIx64 "-%" PRIx64 " %" PRIx64 " %" PRIu64, mapping->start,
                                     mapping->end, mapping->offset, mapping->inode);
        struct code *code = g_hash_table_lookup(earlier, line);
        if (!code || !code->layer) {
            has_new_file |= !code && mapping->inode;
            layout_map(layout, mapping, since);
            code = layer_find(&layout->mappings, mapping->start);
            /* A file may be mapped without its headers, which then cannot vouch for it. */
            if (code && !code_is_unchanged(code, &layout->space.process))
                code_dismiss_witnesses(code);
        }
        if (code)
            g_hash_table_insert(layout->listed, line, code_ref(code));
        else
            g_free(line);
    }
    return has_new_file;
}

void layout_refresh(struct layout *layout)
{
    uint64_t now = clock_now();
    if (!ration_allows(&layout->rereads, now))
        return;
    /* A program that is loading its libraries, however slowly, must not be left half known. */
    if (!layout_read(layout, now))
        ration_spend(&layout->rereads, now);
}
