#include "code/layer.h"

#include <zlib.h>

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

static uint32_t digest_of(const struct code *code)
{
    return crc32(1, code->testimony->data, code->testimony->len);
}

static void note_departure(struct space *space, const struct code *code)
{
    space->has_lost_code = true;
    if (code_has_settled(code, space))
        return;
    uint32_t digest = digest_of(code);
    space->short_stays[digest % REMEMBERED_STAYS] = digest;
}

static bool has_stayed_briefly(const struct space *space, const struct code *code)
{
    if (code->tenure != TENURE_REGISTERED || !space->has_lost_code || code->testimony->len == 0)
        return false;
    uint32_t digest = digest_of(code);
    return space->short_stays[digest % REMEMBERED_STAYS] == digest;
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
    if (code->tenure == TENURE_REGISTERED)
        note_departure(layer->space, code);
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
        code->is_back = has_stayed_briefly(layer->space, code);
        code_ref(code);
    }
}
