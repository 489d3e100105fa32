/*
 * Functions announced through <unspool/jit.h>. The library keeps them by address (jit/index.h), so
 * each is looked up when a stack first holds it, and those that never run cost nothing.
 *
 * Each also says when it was announced. If that was before a sample and it is still there, it is
 * the code that the sample ran, with no need to have watched it.
 */
#include "code/source.h"
#include "jit/index.h"
#include "jit/jit_object.h"
#include "jit/misses.h"
#include "jit/sources.h"

enum {
    ATTEMPTS = 3, /* a search can step on a node that has just been freed */
    MAX_STEPS = 1024,
};

struct jit_index {
    struct source source;
    uint64_t index;
    bool knows_clock;
    int64_t clock_lead;
    struct misses misses;
    uint64_t announcements;
};

struct node {
    uint64_t address;
    struct usp_jit_node fields;
};

enum finding {
    FOUND,
    ABSENT,
    ASTRAY,
};

static bool read_node(const struct process *process, uint64_t address, struct node *node,
                      void *links)
{
    uint8_t bytes[sizeof node->fields + USP_JIT_LEVELS * sizeof(uint64_t)];
    if (!PROCESS_READ(process, address, &bytes))
        return false;
    node->address = address;
    memcpy(&node->fields, bytes, sizeof node->fields);
    memcpy(links, bytes + sizeof node->fields, sizeof bytes - sizeof node->fields);
    return node->fields.seal == usp_jit_seal(address);
}

static enum finding find_node(const struct process *process, struct usp_jit_index index,
                              uint64_t address, struct node *node)
{
    struct usp_jit_node *past = NULL, *links[USP_JIT_LEVELS];
    for (int level = USP_JIT_LEVELS - 1, steps = 0; level >= 0; steps++) {
        struct usp_jit_node *next = index.links[level];
        if (!next || next == past) {
            level--;
        } else if (steps > MAX_STEPS || !read_node(process, (uint64_t)next, node, links) ||
                   node->fields.levels <= (uint64_t)level) {
            return ASTRAY;
        } else if (node->fields.start > address) {
            past = next;
        } else if (address < node->fields.end) {
            return FOUND;
        } else {
            memcpy(index.links, links, sizeof links);
        }
    }
    return ABSENT;
}

static bool load(struct jit_index *self, const struct node *node)
{
    const struct process *process = source_process(&self->source);
    const struct usp_jit_node *fields = &node->fields;
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    void *object = process_copy(process, (uint64_t)fields->entry.object, fields->entry.size);
    struct module *module = object ? jit_object_load(object, fields->entry.size, ranges) : NULL;
    if (!module)
        return false;

    g_autoptr(Code) code =
        code_new(module, self->knows_clock ? LIFETIME_ANNOUNCED : LIFETIME_REGISTERED);
    code_add_range(code, fields->start, fields->end);
    const uint64_t identity[] = {fields->seal, fields->serial};
    code_add_fingerprint(code, node->address + offsetof(struct usp_jit_node, seal), identity,
                         sizeof identity);
    if (!code_is_unchanged(code, process))
        return false;
    if (self->knows_clock)
        code->first_seen = fields->time - self->clock_lead;
    range_map_add(&self->source.map, code);
    return true;
}

static bool look_up(struct jit_index *self, uint64_t address)
{
    const struct process *process = source_process(&self->source);
    struct usp_jit_index index;
    struct node node;
    for (int attempt = 0; attempt < ATTEMPTS && PROCESS_READ(process, self->index, &index) &&
                          index.magic == USP_JIT_MAGIC;
         attempt++) {
        self->source.map.context->has_lost_code |= index.retired > 0;
        enum finding finding = find_node(process, index, address, &node);
        if (finding == ABSENT || (finding == FOUND && load(self, &node)))
            return finding == FOUND;
    }
    return false;
}

static void search_index(struct source *source, uint64_t address)
{
    struct jit_index *self = (struct jit_index *)source;
    if (!look_up(self, address))
        misses_add(&self->misses, source, address);
}

static void retry_misses(struct source *source)
{
    struct jit_index *self = (struct jit_index *)source;
    uint64_t announcements;
    if (self->misses.addresses.length == 0 ||
        !PROCESS_READ(source_process(source),
                      self->index + offsetof(struct usp_jit_index, announced), &announcements))
        return;
    misses_retry(&self->misses, source, announcements != self->announcements);
    self->announcements = announcements;
}

static bool open_index(struct source *source)
{
    struct jit_index *self = (struct jit_index *)source;
    self->index = source_section(source, USP_JIT_SECTION).start;
    self->knows_clock =
        self->index && time_namespace_lead(source_process(source)->tid, &self->clock_lead);
    return self->index;
}

static void close_index(struct source *source)
{
    misses_clear(&((struct jit_index *)source)->misses);
}

const struct source_type jit_index_source = {
    .size = sizeof(struct jit_index),
    .rank = RANK_OBJECTS,
    .open = open_index,
    .poll = retry_misses,
    .search = search_index,
    .close = close_index,
};
