#include "code/range_map.h"

#include "base/ranges.h"

struct piece {
    struct range range;
    struct code *code;
};

void range_map_init(struct range_map *map, struct process_context *context)
{
    *map = (struct range_map){context, range_tree_new(g_free)};
}

void range_map_empty(struct range_map *map)
{
    for (struct code *code; (code = range_map_first(map, 0, UINT64_MAX));)
        range_map_remove(code);
}

void range_map_clear(struct range_map *map)
{
    range_map_empty(map);
    g_tree_unref(map->pieces);
}

struct code *range_map_first(const struct range_map *map, uint64_t start, uint64_t end)
{
    const struct piece *piece = range_tree_first(map->pieces, (struct range){start, end});
    return piece ? piece->code : NULL;
}

void range_map_remove(struct code *code)
{
    struct range_map *map = g_steal_pointer(&code->map);
    if (!map)
        return;
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        range_tree_remove(map->pieces, range);
        sites_forget(map->context->sites, range.start, range.end);
    }
    process_context_note_departure(map->context, code);
    code_unref(code);
}

void range_map_add(struct range_map *map, struct code *code)
{
    guint kept = 0;
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        struct code *old;
        while ((old = range_map_first(map, range.start, range.end)) && old != code)
            range_map_remove(old);
        if (old) /* its own ranges overlap */
            continue;
        struct piece piece = {range, code};
        range_tree_insert(map->pieces, g_memdup2(&piece, sizeof piece));
        sites_forget(map->context->sites, range.start, range.end);
        g_array_index(code->ranges, struct range, kept++) = range;
    }
    g_array_set_size(code->ranges, kept);
    if (kept > 0) {
        code->map = map;
        process_context_note_arrival(map->context, code);
        code_ref(code);
    }
}
