#include "output/mapping_ids.h"

enum {
    MAX_REMEMBERED = 65536 /* frames. After so many, new modules get new layers */
};

struct layers {
    GArray *ids;
    GHashTable *depths; /* an address to how many layers have it; NULL if they are not shared */
};

struct mapping_ids {
    struct recording_writer *writer;
    uint32_t count, remembered;
    GHashTable *shared; /* a path to its layers */
};

static void clear_layers(void *pointer)
{
    struct layers *layers = pointer;
    g_array_unref(layers->ids);
    g_clear_pointer(&layers->depths, g_hash_table_unref);
}

static struct layers *layers_new(bool is_shared)
{
    struct layers *layers = g_rc_box_new(struct layers);
    *layers = (struct layers){g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              is_shared ? g_hash_table_new(NULL, NULL) : NULL};
    return layers;
}

void layers_unref(struct layers *layers)
{
    g_rc_box_release_full(layers, clear_layers);
}

struct mapping_ids *mapping_ids_new(struct recording_writer *writer)
{
    struct mapping_ids *self = g_new(struct mapping_ids, 1);
    *self = (struct mapping_ids){writer,
                                 .shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                                 (GDestroyNotify)layers_unref)};
    return self;
}

void mapping_ids_free(struct mapping_ids *self)
{
    g_hash_table_unref(self->shared);
    g_free(self);
}

struct layers *mapping_ids_layers(struct mapping_ids *self, const struct module *module)
{
    if (module->build_id || (module->kind != FRAME_INTERPRETED && module->kind != FRAME_JIT))
        return layers_new(false);
    if (self->remembered >= MAX_REMEMBERED) {
        g_hash_table_remove_all(self->shared);
        self->remembered = 0;
    }
    struct layers *layers = g_hash_table_lookup(self->shared, module->path);
    if (!layers)
        g_hash_table_insert(self->shared, g_strdup(module->path), layers = layers_new(true));
    return g_rc_box_acquire(layers);
}

uint32_t mapping_ids_place(struct mapping_ids *self, struct layers *layers,
                           const struct module *module, uint64_t address)
{
    uint32_t layer = 0;
    if (layers->depths) {
        layer = GPOINTER_TO_UINT(g_hash_table_lookup(layers->depths, GSIZE_TO_POINTER(address)));
        g_hash_table_insert(layers->depths, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(layer + 1));
        self->remembered++;
    }
    if (layer == layers->ids->len) {
        uint32_t id = ++self->count;
        g_array_append_val(layers->ids, id);
        recording_add_module(self->writer,
                             &(struct recorded_module){id, module->path, module->build_id});
    }
    return layer;
}

uint32_t layers_id(const struct layers *layers, uint32_t layer)
{
    return g_array_index(layers->ids, uint32_t, layer);
}
