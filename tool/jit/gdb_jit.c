/* The GDB JIT interface: a list of ELF objects, headed by a descriptor that any module may have. */
#include "jit/gdb_list.h"
#include "jit/long_list.h"
#include "jit/sources.h"

enum {
    LONGEST_LOADED_WHOLE = 1024
};

struct gdb_jit {
    struct registry registry;
    uint64_t descriptor;
    bool is_long;
    struct long_list *long_list; /* which then takes over from the registry */
};

static bool walk_list(struct registry *registry)
{
    struct gdb_jit *self = (struct gdb_jit *)registry;
    g_auto(GdbReader) reader = {*source_process(&registry->source)};
    struct gdb_descriptor descriptor;
    struct gdb_entry entry;
    if (self->is_long || !gdb_read_descriptor(&registry->source, self->descriptor, &descriptor))
        return false;
    for (uint64_t at = descriptor.first_entry, count = 0; at; at = entry.next) {
        self->is_long = ++count > LONGEST_LOADED_WHOLE;
        if (self->is_long || !gdb_read_entry(&reader, at, &entry) ||
            !registry_visit(registry, (struct registration){at, entry.object, entry.size}))
            return false;
    }
    return true;
}

static struct code *load_object(struct registry *registry, const struct registration *entry)
{
    return gdb_load(source_process(&registry->source), entry);
}

static struct long_list *long_list_of(struct gdb_jit *self)
{
    if (self->is_long && !self->long_list)
        self->long_list = long_list_new(&self->registry.source, self->descriptor);
    return self->long_list;
}

static void poll_list(struct source *source)
{
    struct gdb_jit *self = (struct gdb_jit *)source;
    if (!self->is_long)
        registry_poll(source);
    if (long_list_of(self))
        long_list_poll(self->long_list);
}

static void search_list(struct source *source, uint64_t address)
{
    struct gdb_jit *self = (struct gdb_jit *)source;
    if (!self->is_long)
        registry_search(source, address);
    if (long_list_of(self) && !range_map_find(&source->map, address))
        long_list_search(self->long_list, address);
}

static bool open_descriptor(struct source *source)
{
    static const struct registry_ops ops = {walk_list, load_object};
    struct gdb_jit *self = (struct gdb_jit *)source;
    self->descriptor = source_symbol(source, "__jit_debug_descriptor");
    if (self->descriptor)
        registry_init(&self->registry, &ops);
    return self->descriptor;
}

static void close_list(struct source *source)
{
    g_clear_pointer(&((struct gdb_jit *)source)->long_list, long_list_free);
    registry_close(source);
}

const struct source_type gdb_jit_source = {
    .size = sizeof(struct gdb_jit),
    .rank = RANK_OBJECTS,
    .open = open_descriptor,
    .poll = poll_list,
    .search = search_list,
    .close = close_list,
};
