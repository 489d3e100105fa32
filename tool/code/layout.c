#include "code/layout.h"

#include <inttypes.h>

static void unref_code(void *code)
{
    code_unref(code);
}

static void free_woven(void *frame)
{
    module_unref(((struct code_site *)frame)->module);
    g_free(frame);
}

static void free_source(struct source *source)
{
    layer_clear(&source->layer);
    code_unref(source->library);
    g_free(source);
}

static void close_source(void *element)
{
    struct source *source = element;
    if (source->type->close)
        source->type->close(source);
    free_source(source);
}

void layout_init(struct layout *layout, struct process process, struct sites *sites,
                 struct files *files, const struct source_type *const *source_types)
{
    *layout = (struct layout){
        .space = {process, sites, g_ptr_array_new_with_free_func(free_woven),
                  g_ptr_array_new_with_free_func(g_free),
                  .marked_files = g_ptr_array_new_with_free_func(g_free)},
        .files = files,
        .source_types = source_types,
        .listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unref_code),
        .sources = g_ptr_array_new_with_free_func(close_source),
        .unsearched = g_ptr_array_new_with_free_func(unref_code),
    };
    layer_init(&layout->recalled, &layout->space);
    layer_init(&layout->mappings, &layout->space);
}

void layout_clear(struct layout *layout)
{
    g_ptr_array_unref(layout->sources);
    g_ptr_array_unref(layout->unsearched);
    g_hash_table_unref(layout->listed);
    layer_clear(&layout->recalled);
    layer_clear(&layout->mappings);
    g_ptr_array_unref(layout->space.woven);
    g_ptr_array_unref(layout->space.notices);
    g_ptr_array_unref(layout->space.marked_files);
}

static struct range extent(const struct code *mapped)
{
    return g_array_index(mapped->ranges, struct range, 0);
}

static bool is_same_code(const struct code *one, const struct code *other)
{
    return one->module == other->module && one->bias == other->bias;
}

static void add_copy(struct layout *layout, const struct code *original, uint64_t start,
                     uint64_t end)
{
    if (start >= end)
        return;
    g_autoptr(Code) copy = mapped_code_copy(original, start, end);
    layer_add(&layout->mappings, copy);
    if (copy->module->kind == FRAME_JIT)
        layout->has_generated_code = true;
    else
        g_ptr_array_add(layout->unsearched, code_ref(copy));
}

/* JITs change the protection of their memory all the time, so what is the same is left as it is. */
static void add_mapping(struct layout *layout, const struct code *code)
{
    struct range range = extent(code);
    for (uint64_t at = range.start; at < range.end;) {
        struct code *old = layer_first(&layout->mappings, at, range.end);
        struct range other = old ? extent(old) : (struct range){range.end, range.end};
        if (old && !is_same_code(old, code)) {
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

void layout_read(struct layout *layout, uint64_t since)
{
    g_autoptr(GHashTable) earlier = layout->listed;
    layout->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unref_code);
    layout->read_at = clock_now();

    g_autoptr(GArray) mappings = process_mappings(&layout->space.process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!mapping->executable)
            continue;
        char *line = g_strdup_printf("%" PRIx64 "-%" PRIx64 " %" PRIx64 " %" PRIu64, mapping->start,
                                     mapping->end, mapping->offset, mapping->inode);
        struct code *code = g_hash_table_lookup(earlier, line);
        if (!code || !code->layer) {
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
}

void layout_refresh(struct layout *layout)
{
    uint64_t now = clock_now();
    if (!ration_allows(&layout->rereads, now))
        return;
    layout_read(layout, now);
    ration_spend(&layout->rereads, now);
}

static size_t richness(const struct layout *layout, const struct source_type *type)
{
    size_t rank = 0;
    while (layout->source_types[rank] != type)
        rank++;
    return rank;
}

static void open_source(struct layout *layout, const struct source_type *type, struct code *library)
{
    guint place = 0;
    for (guint i = 0; i < layout->sources->len; i++) {
        const struct source *other = layout->sources->pdata[i];
        if (other->type == type && (type->is_process_wide || is_same_code(other->library, library)))
            return;
        place += richness(layout, other->type) <= richness(layout, type);
    }
    struct source *source = g_malloc0(type->size);
    *source = (struct source){.type = type, .library = code_ref(library)};
    layer_init(&source->layer, &layout->space);
    if (type->open(source))
        g_ptr_array_insert(layout->sources, (gint)place, source);
    else
        free_source(source);
}

static void update_sources(struct layout *layout)
{
    for (guint i = layout->sources->len; i-- > 0;)
        if (!((struct source *)layout->sources->pdata[i])->library->layer)
            g_ptr_array_remove_index(layout->sources, i);
    /* Most programs generate no code, and their symbol tables need not be searched for registries.
     */
    for (guint i = layout->has_generated_code ? 0 : layout->unsearched_from;
         i < layout->unsearched->len; i++) {
        struct code *library = layout->unsearched->pdata[i];
        for (const struct source_type *const *type = layout->source_types; library->layer && *type;
             type++)
            if ((*type)->is_interpreter ? i >= layout->unsearched_from : layout->has_generated_code)
                open_source(layout, *type, library);
    }
    if (layout->has_generated_code)
        g_ptr_array_set_size(layout->unsearched, 0);
    layout->unsearched_from = layout->unsearched->len;
}

guint layout_source_count(const struct layout *layout)
{
    guint count = 0;
    while (count < layout->sources->len &&
           !((struct source *)layout->sources->pdata[count++])->supersedes_rest)
        continue;
    return count;
}

void layout_poll(struct layout *layout)
{

    update_sources(layout);
    layout->space.polls++;
    for (guint i = 0; i < layout_source_count(layout); i++) {
        struct source *source = layout->sources->pdata[i];
        if (source->type->poll)
            source->type->poll(source);
    }
}

void layout_advance(struct layout *layout, uint64_t time)
{
    layout->space.time = time;
    for (guint i = 0; i < layout->sources->len; i++) {
        struct source *source = layout->sources->pdata[i];
        if (source->type->advance)
            source->type->advance(source);
    }
}

void layout_weave(struct layout *layout, const struct snapshot *snapshot, struct walk *walk)
{
    for (guint i = 0; i < layout->sources->len; i++) {
        struct source *source = layout->sources->pdata[i];
        if (source->type->weave)
            source->type->weave(source, snapshot, walk);
    }
}
