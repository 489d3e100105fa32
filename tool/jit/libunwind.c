/* Tables given to libunwind's _U_dyn_register(), in the layout of its libunwind-dynamic.h. */
#include "jit/registered_frames.h"
#include "jit/registry.h"
#include "jit/sources.h"

enum {
    FORMAT_REMOTE_TABLE = 2,
    FORMAT_IP_OFFSET = 4
};

struct list_head {
    uint32_t version, generation;
    uint64_t first;
};

struct list_entry {
    uint64_t next, previous, start, end, global_pointer;
    int32_t format, padding;
    uint64_t rest[5]; /* a load offset since version 1.6, then a struct table */
};

struct table {
    uint64_t name, base, length, rows;
};

struct row {
    int32_t code, fde; /* from the table's base */
};

struct libunwind {
    struct registry registry;
    uint64_t head;
};

static bool walk_list(struct registry *registry)
{
    const struct process *process = source_process(&registry->source);
    struct list_head head;
    if (!PROCESS_READ(process, ((struct libunwind *)registry)->head, &head))
        return false;

    struct list_entry entry;
    for (uint64_t at = head.first; at; at = entry.next)
        if (!PROCESS_READ(process, at, &entry) ||
            !registry_visit(registry,
                            (struct registration){at, entry.start, entry.end - entry.start}))
            return false;
    return true;
}

static struct code *load_table(const struct process *process, const uint64_t *words)
{
    enum {
        MAX_ROWS = 1 << 20
    };
    struct table table;
    memcpy(&table, words, sizeof table);
    g_autofree struct row *rows =
        table.length <= MAX_ROWS ? process_copy(process, table.rows, table.length * sizeof *rows)
                                 : NULL;
    if (!rows)
        return NULL;
    int32_t first = INT32_MAX, last = INT32_MIN;
    for (size_t i = 0; i < table.length; i++) {
        first = MIN(first, rows[i].fde);
        last = MAX(last, rows[i].fde);
    }
    return registered_frames_load(process, table.base + first, table.base + last);
}

static struct code *load_entry(struct registry *registry, const struct registration *registration)
{
    const struct process *process = source_process(&registry->source);
    struct list_entry entry;
    if (!PROCESS_READ(process, registration->entry, &entry) ||
        (entry.format != FORMAT_REMOTE_TABLE && entry.format != FORMAT_IP_OFFSET))
        return NULL;
    struct code *code = load_table(process, &entry.rest[1]);
    return code ? code : load_table(process, &entry.rest[0]);
}

/* The list is local to the library, but an exported function is only `lea list(%rip), %rax`. */
static uint64_t find_head(const struct source *source)
{
    static const uint8_t lea[] = {0x48, 0x8d, 0x05};
    uint64_t function = source_symbol(source, "_U_dyn_info_list_addr");
    uint8_t bytes[24];
    int32_t distance;
    if (!function || !PROCESS_READ(source_process(source), function, &bytes))
        return 0;
    const uint8_t *found = memmem(bytes, sizeof bytes - sizeof distance, lea, sizeof lea);
    if (!found)
        return source_symbol(source, "_U_dyn_info_list");
    memcpy(&distance, found + sizeof lea, sizeof distance);
    return function + (found - bytes) + sizeof lea + sizeof distance + distance;
}

static bool open_list(struct source *source)
{
    static const struct registry_ops ops = {walk_list, load_entry};
    struct libunwind *self = (struct libunwind *)source;
    self->head = find_head(source);
    if (self->head)
        registry_init(&self->registry, &ops);
    return self->head;
}

const struct source_type libunwind_source = {
    .size = sizeof(struct libunwind),
    .rank = RANK_TABLES,
    .open = open_list,
    .poll = registry_poll,
    .search = registry_search,
    .close = registry_close,
};
