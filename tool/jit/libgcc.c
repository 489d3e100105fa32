/*
 * Tables given to libgcc's __register_frame(). It keeps them in two lists up to GCC 12, and in
 * B-trees since. Their heads are local symbols, which distributions strip; but the library has
 * only a few dozen variables, so each is tried as a head, and only a real one leads to a table.
 */
#include "jit/registered_frames.h"
#include "jit/registry.h"
#include "jit/sources.h"

enum {
    MAX_VARIABLES = 512,
    OBJECT_IS_SORTED = 1,
    OBJECT_IS_ARRAY = 2,
    NODE_INNER = 0,
    NODE_LEAF = 1,
    MAX_TREE_HEIGHT = 8,
};

/* libgcc's struct object, from unwind-dw2-fde.h. */
struct object {
    uint64_t lowest_pc, text_base, data_base;
    uint64_t table; /* once sorted, a vector whose first word is the table */
    uint32_t flags, unused;
    uint64_t next;
};

/* From unwind-dw2-btree.h. */
struct node {
    uint64_t lock;
    uint32_t count, type;
    union {
        struct {
            uint64_t separator, child;
        } inner[15];
        struct {
            uint64_t base, size, object;
        } leaf[10];
    };
};

struct libgcc {
    struct registry registry;
    struct range heads[3];
};

/* False if this is no object, or if the walk should stop. */
static bool visit_object(struct registry *registry, uint64_t address, struct object *object)
{
    const struct process *process = source_process(&registry->source);
    if (!PROCESS_READ(process, address, object) || object->text_base || object->data_base ||
        !object->table)
        return false;
    if (object->flags & OBJECT_IS_ARRAY)
        return true;
    uint64_t table = object->table;
    if ((object->flags & OBJECT_IS_SORTED) && !PROCESS_READ(process, object->table, &table))
        return false;
    return registry_visit(registry, (struct registration){address, table});
}

static void walk_list(struct registry *registry, uint64_t first)
{
    enum {
        MAX_ARRAYS = 1024
    }; /* these are not visited, so a cycle of them would go unnoticed */
    struct object object;
    unsigned arrays = 0;
    for (uint64_t at = first; at && arrays < MAX_ARRAYS && visit_object(registry, at, &object);
         at = object.next)
        arrays += (object.flags & OBJECT_IS_ARRAY) != 0;
}

static bool walk_tree(struct registry *registry, uint64_t address, unsigned height)
{
    struct node node;
    if (height > MAX_TREE_HEIGHT ||
        !PROCESS_READ(source_process(&registry->source), address, &node) || node.count == 0)
        return false;
    bool goes_on = (node.type == NODE_INNER && node.count <= G_N_ELEMENTS(node.inner)) ||
                   (node.type == NODE_LEAF && node.count <= G_N_ELEMENTS(node.leaf));
    for (uint32_t i = 0; goes_on && i < node.count; i++) {
        struct object object;
        goes_on = node.type == NODE_INNER ? walk_tree(registry, node.inner[i].child, height + 1)
                                          : visit_object(registry, node.leaf[i].object, &object) &&
                                                !(object.flags & OBJECT_IS_ARRAY);
    }
    return goes_on;
}

static bool walk_heads(struct registry *registry)
{
    struct libgcc *self = (struct libgcc *)registry;
    for (size_t i = 0; i < G_N_ELEMENTS(self->heads) && self->heads[i].start; i++) {
        uint64_t words[MAX_VARIABLES];
        size_t size = self->heads[i].end - self->heads[i].start;
        if (!process_read_all(source_process(&registry->source), self->heads[i].start, words, size))
            return false;
        for (size_t word = 0; word < size / sizeof *words; word++) {
            bool may_be_pointer = words[word] > UINT16_MAX && words[word] % sizeof *words == 0;
            if (may_be_pointer && !walk_tree(registry, words[word], 0))
                walk_list(registry, words[word]);
        }
    }
    return true;
}

static struct code *load_object(struct registry *registry, const struct registration *registration)
{
    return registered_frames_load(source_process(&registry->source), registration->address, 0);
}

static bool open_heads(struct source *source)
{
    static const struct registry_ops ops = {walk_heads, load_object};
    static const char *const names[] = {"unseen_objects", "seen_objects", "registered_frames"};
    struct libgcc *self = (struct libgcc *)source;
    if (!source_symbol(source, "__register_frame_info_bases"))
        return false;

    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t head = source_symbol(source, names[i]);
        if (head)
            self->heads[count++] = (struct range){head, head + sizeof head};
    }
    if (count == 0)
        self->heads[0] = source_section(source, ".bss");
    if (self->heads[0].end - self->heads[0].start > MAX_VARIABLES * sizeof(uint64_t))
        return false;
    registry_init(&self->registry, &ops);
    return true;
}

const struct source_type libgcc_source = {
    .size = sizeof(struct libgcc),
    .rank = RANK_TABLES,
    .open = open_heads,
    .poll = registry_poll,
    .search = registry_search,
    .close = registry_close,
};
