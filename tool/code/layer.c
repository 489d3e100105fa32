#include "code/layer.h"

#include "code/ranges.h"

struct piece {
    struct range range;
    struct code *code;
};

void layer_init(struct layer *layer, struct space *space)
{
    *layer = (struct layer){space, range_tree_new(g_free)};
}

void layer_empty(struct layer *layer)
{
    for (struct code *code; (code = layer_first(layer, 0, UINT64_MAX));)
        layer_remove(code);
}

void layer_clear(struct layer *layer)
{
    layer_empty(layer);
    g_tree_unref(layer->pieces);
}

struct code *layer_first(const struct layer *layer, uint64_t start, uint64_t end)
{
    const struct piece *piece = range_tree_first(layer->pieces, (struct range){start, end});
    return piece ? piece->code : NULL;
}

void layer_remove(struct code *code)
{
    struct layer *layer = g_steal_pointer(&code->layer);
    if (!layer)
        return;
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        range_tree_remove(layer->pieces, range);
        sites_forget(layer->space->sites, range.start, range.end);
    }
    space_note_departure(layer->space, code);
    code_unref(code);
}

void layer_add(struct layer *layer, struct code *code)
{
    guint kept = 0;
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        struct code *old;
        while ((old = layer_first(layer, range.start, range.end)) && old != code)
            layer_remove(old);
        if (old) /* its own ranges overlap */
            continue;
        struct piece piece = {range, code};
        range_tree_insert(layer->pieces, g_memdup2(&piece, sizeof piece));
        sites_forget(layer->space->sites, range.start, range.end);
        g_array_index(code->ranges, struct range, kept++) = range;
    }
    g_array_set_size(code->ranges, kept);
    if (kept > 0) {
        code->layer = layer;
        space_note_arrival(layer->space, code);
        code_ref(code);
    }
}
