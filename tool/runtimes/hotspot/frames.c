#include "runtimes/hotspot/frames.h"

struct frames {
    struct module module;
    GStringChunk *strings;
    GHashTable *addresses; /* the sampling thread's: an entry to its index */
    GMutex lock;           /* for `entries`, which only grows */
    GPtrArray *entries;    /* GBytes of struct source_line, whose strings are unique */
};

static const struct source_line *lines_at(struct module *module, uint64_t address, size_t *count)
{
    struct frames *self = (struct frames *)module;
    g_mutex_lock(&self->lock);
    const struct source_line *lines = g_bytes_get_data(self->entries->pdata[address], count);
    g_mutex_unlock(&self->lock);
    *count /= sizeof *lines;
    return lines;
}

static char *find_name(struct module *module, uint64_t address)
{
    size_t count;
    return g_strdup(lines_at(module, address, &count)->function);
}

static void find_lines(struct module *module, uint64_t address, GArray *found)
{
    size_t count;
    const struct source_line *lines = lines_at(module, address, &count);
    for (size_t i = 0; i < count; i++)
        g_array_append_val(found, ((struct source_line){
                                      g_strdup(lines[i].function), g_strdup(lines[i].file),
                                      lines[i].line, .parameters = g_strdup(lines[i].parameters)}));
}

static void free_frames(struct module *module)
{
    struct frames *self = (struct frames *)module;
    g_hash_table_unref(self->addresses);
    g_ptr_array_unref(self->entries);
    g_string_chunk_free(self->strings);
    g_mutex_clear(&self->lock);
    g_free(self);
}

struct module *hotspot_frames_new(enum frame_tier tier)
{
    enum {
        CHUNK_SIZE = 16384
    };
    static const struct module_ops ops = {
        .name = find_name, .lines = find_lines, .free = free_frames};
    struct frames *self = g_new(struct frames, 1);
    module_init(&self->module, &ops, tier == TIER_INTERPRETED ? FRAME_INTERPRETED : FRAME_JIT,
                "[java]");
    self->module.tier = tier;
    self->strings = g_string_chunk_new(CHUNK_SIZE);
    self->addresses = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    self->entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_mutex_init(&self->lock);
    return &self->module;
}

uint64_t hotspot_frames_add(struct module *module, const struct source_line *lines, size_t count)
{
    struct frames *self = (struct frames *)module;
    struct source_line *copy = g_new0(struct source_line, count); /* the padding is compared too */
    for (size_t i = 0; i < count; i++) {
        copy[i].function = g_string_chunk_insert_const(self->strings, lines[i].function);
        copy[i].file =
            lines[i].file ? g_string_chunk_insert_const(self->strings, lines[i].file) : NULL;
        copy[i].parameters = lines[i].parameters
                                 ? g_string_chunk_insert_const(self->strings, lines[i].parameters)
                                 : NULL;
        copy[i].line = lines[i].line;
    }
    g_autoptr(GBytes) entry = g_bytes_new_take(copy, count * sizeof *copy);
    void *address;
    if (g_hash_table_lookup_extended(self->addresses, entry, NULL, &address))
        return GPOINTER_TO_SIZE(address);

    guint index = self->entries->len;
    g_hash_table_insert(self->addresses, entry, GUINT_TO_POINTER(index));
    g_mutex_lock(&self->lock);
    g_ptr_array_add(self->entries, g_steal_pointer(&entry));
    g_mutex_unlock(&self->lock);
    return index;
}
