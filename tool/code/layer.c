#include "code/layer.h"

/* Keyed by its end, so that the first piece past an address is the one that may hold it. */
struct piece {
    uint64_t start;
    struct code *code;
};

static int compare_ends(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return (left > right) - (left < right);
}

void layer_init(struct layer *layer, struct space *space)
{
    *layer = (struct layer){space, g_tree_new_full(compare_ends, NULL, NULL, g_free)};
}

void layer_clear(struct layer *layer)
{
    for (GTreeNode *node; (node = g_tree_node_first(layer->pieces));)
        layer_remove(((struct piece *)g_tree_node_value(node))->code);
    g_tree_unref(layer->pieces);
}

struct code *layer_first(const struct layer *layer, uint64_t start, uint64_t end)
{
    GTreeNode *node = g_tree_upper_bound(layer->pieces, GSIZE_TO_POINTER(start));
    const struct piece *piece = node ? g_tree_node_value(node) : NULL;
    return piece && piece->start < end ? piece->code : NULL;
}

void layer_remove(struct code *code)
{
    struct layer *layer = g_steal_pointer(&code->layer);
    if (!layer)
        return;
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        g_tree_remove(layer->pieces, GSIZE_TO_POINTER(range.end));
        sites_forget(layer->space->sites, range.start, range.end);
    }
    layer->space->has_lost_code |= code->tenure == TENURE_REGISTERED;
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
        struct piece piece = {range.start, code};
        g_tree_insert(layer->pieces, GSIZE_TO_POINTER(range.end), g_memdup2(&piece, sizeof piece));
        sites_forget(layer->space->sites, range.start, range.end);
        g_array_index(code->ranges, struct range, kept++) = range;
    }
    g_array_set_size(code->ranges, kept);
    if (kept > 0) {
        code->layer = layer;
        code->first_poll = layer->space->polls;
        code_ref(code);
    }
}
