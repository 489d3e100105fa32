/* The GDB JIT interface: a list of ELF objects, headed by a descriptor that any module may have. */
#include <zlib.h>

#include "base/cursor.h"
#include "elf/elf_module.h"
#include "jit/index.h"
#include "jit/jit_object.h"
#include "jit/registry.h"
#include "jit/sources.h"

struct descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct list_entry {
    uint64_t next, previous, object, size;
};

struct gdb_jit {
    struct registry registry;
    uint64_t descriptor;
};

/* libunspool's own entries lie between two bounds, and are read through its index instead. */
static void skip_indexed(const struct process *process, uint64_t at, struct list_entry *entry)
{
    struct usp_gdb_bounds bounds;
    if (entry->size == sizeof(Elf64_Ehdr) && PROCESS_READ(process, at, &bounds) &&
        bounds.magic == USP_JIT_MAGIC)
        entry->next = (uint64_t)bounds.last.next;
}

static bool walk_from(struct registry *registry, uint64_t first)
{
    const struct process *process = source_process(&registry->source);
    struct list_entry entry;
    for (uint64_t at = first; at; at = entry.next) {
        if (!PROCESS_READ(process, at, &entry) ||
            !registry_visit(registry, (struct registration){at, entry.object, entry.size}))
            return false;
        skip_indexed(process, at, &entry);
    }
    return true;
}

static bool walk_list(struct registry *registry)
{
    enum {
        JIT_UNREGISTER_FN = 2
    };
    struct descriptor descriptor;
    if (!PROCESS_READ(source_process(&registry->source), ((struct gdb_jit *)registry)->descriptor,
                      &descriptor))
        return false;
    /* It may be code that we never saw, and that a copied stack still holds. */
    registry->source.map.context->has_lost_code |= descriptor.action == JIT_UNREGISTER_FN;
    return walk_from(registry, descriptor.first_entry);
}

static bool resume_list(struct registry *registry, uint64_t at)
{
    const struct process *process = source_process(&registry->source);
    struct list_entry entry, previous;
    return PROCESS_READ(process, at, &entry) && PROCESS_READ(process, entry.previous, &previous) &&
           previous.next == at && walk_from(registry, at);
}

static uint32_t outline_object(struct registry *registry, const struct registration *entry,
                               GArray *ranges)
{
    /* There cannot be very many larger ones, and reading them twice would cost more. */
    _Alignas(Elf64_Ehdr) uint8_t object[16384];
    if (entry->size > sizeof object ||
        !process_read_all(source_process(&registry->source), entry->address, object, entry->size))
        return 0;
    jit_object_list_code(object, entry->size, ranges);
    return crc32(0, object, entry->size);
}

/* The parts that differ when one object replaces another: its addresses, tables and names. */
static void fingerprint_object(struct code *code, uint64_t address, const uint8_t *object,
                               size_t size)
{
    enum {
        SMALL_OBJECT = 2048
    };
    code_add_fingerprint(code, address, object, size);
    Elf *elf = elf_module_handle(code->module);
    for (Elf_Scn *section = NULL; size > SMALL_OBJECT && (section = elf_nextscn(elf, section));) {
        const section_header *header = elf_section_header(section);
        bool matters = header && (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_STRTAB ||
                                  strcmp(elf_section_name(elf, section), ".eh_frame") == 0);
        if (matters &&
            cursor_part(cursor_of(object, size), header->sh_offset, header->sh_size).left)
            code_add_fingerprint(code, address + header->sh_offset, object + header->sh_offset,
                                 header->sh_size);
    }
}

static struct code *load_object(struct registry *registry, const struct registration *entry)
{
    const struct process *process = source_process(&registry->source);
    char magic[SELFMAG];
    if (!PROCESS_READ(process, entry->address, &magic) || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return NULL;
    g_autofree uint8_t *object = process_copy(process, entry->address, entry->size);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    void *copy = object ? g_try_malloc(entry->size) : NULL;
    struct module *module =
        copy ? jit_object_load(memcpy(copy, object, entry->size), entry->size, ranges) : NULL;
    if (!module)
        return NULL;

    struct code *code = code_new(module, LIFETIME_REGISTERED);
    g_array_append_vals(code->ranges, ranges->data, ranges->len);
    const uint64_t place[] = {entry->address, entry->size};
    code_add_fingerprint(code, entry->entry + offsetof(struct list_entry, object), place,
                         sizeof place);
    code_fingerprint_start(code, process);
    fingerprint_object(code, entry->address, object, entry->size);
    return code;
}

static bool open_descriptor(struct source *source)
{
    static const struct registry_ops ops = {walk_list, load_object, resume_list, outline_object};
    struct gdb_jit *self = (struct gdb_jit *)source;
    self->descriptor = source_symbol(source, "__jit_debug_descriptor");
    if (self->descriptor)
        registry_init(&self->registry, &ops);
    return self->descriptor;
}

const struct source_type gdb_jit_source = {
    .size = sizeof(struct gdb_jit),
    .rank = RANK_OBJECTS,
    .open = open_descriptor,
    .poll = registry_poll,
    .search = registry_search,
    .close = registry_close,
};
