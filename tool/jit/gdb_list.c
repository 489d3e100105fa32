#include "jit/gdb_list.h"

#include <zlib.h>

#include "base/cursor.h"
#include "elf/elf_module.h"
#include "jit/index.h"
#include "jit/jit_object.h"

enum {
    JIT_UNREGISTER_FN = 2,
    DIGESTED = 16384, /* of a larger object, half from each end */
};

void gdb_reader_clear(struct gdb_reader *reader)
{
    read_ahead_clear(&reader->entries);
    read_ahead_clear(&reader->objects);
}

bool gdb_read_descriptor(struct source *source, uint64_t address, struct gdb_descriptor *found)
{
    if (!PROCESS_READ(source_process(source), address, found))
        return false;
    /* It may be code that we never saw, and that a copied stack still holds. */
    source->map.context->has_lost_code |= found->action == JIT_UNREGISTER_FN;
    return true;
}

/* libunspool's own entries lie between two bounds, and are read through its index instead. */
bool gdb_read_entry(struct gdb_reader *reader, uint64_t address, struct gdb_entry *entry)
{
    if (!read_ahead(&reader->entries, &reader->process, address, entry, sizeof *entry))
        return false;
    struct usp_gdb_bounds bounds;
    if (entry->size == sizeof(Elf64_Ehdr) && PROCESS_READ(&reader->process, address, &bounds) &&
        bounds.magic == USP_JIT_MAGIC)
        entry->next = (uint64_t)bounds.last.next;
    return true;
}

static bool read_part(struct gdb_reader *reader, uint64_t address, void *bytes, size_t size)
{
    return read_ahead_recall(&reader->entries, address, bytes, size) ||
           read_ahead(&reader->objects, &reader->process, address, bytes, size);
}

/* An object that says where its code is by its table alone has to be loaded for that. */
static void list_code(struct gdb_reader *reader, const struct gdb_entry *entry,
                      const Elf64_Ehdr *header, GArray *ranges)
{
    size_t size = header->e_shnum * sizeof(Elf64_Shdr);
    if (header->e_shoff > entry->size || size > entry->size - header->e_shoff)
        return;
    g_autofree Elf64_Shdr *sections = g_malloc(size);
    if (size > 0 && entry->size <= DIGESTED)
        memcpy(sections, (const uint8_t *)header + header->e_shoff, size);
    else if (size > 0 && !read_part(reader, entry->object + header->e_shoff, sections, size))
        return;
    jit_object_list_code(sections, header->e_shnum, ranges);
    void *copy = ranges->len ? NULL : process_copy(&reader->process, entry->object, entry->size);
    struct module *module = copy ? jit_object_load(copy, entry->size, ranges) : NULL;
    g_clear_pointer(&module, module_unref);
}

uint32_t gdb_outline(struct gdb_reader *reader, const struct gdb_entry *entry, GArray *ranges)
{
    union {
        Elf64_Ehdr header;
        uint8_t bytes[DIGESTED];
    } object;
    size_t size = MIN(entry->size, DIGESTED), tail = size < entry->size ? size / 2 : 0;
    if (size < sizeof object.header || !read_part(reader, entry->object, &object, size - tail) ||
        memcmp(&object, ELFMAG, SELFMAG) != 0 || object.header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (tail && !read_part(reader, entry->object + entry->size - tail, object.bytes + tail, tail)))
        return 0;
    if (ranges)
        list_code(reader, entry, &object.header, ranges);
    return crc32((uint32_t)(entry->object * 31 + entry->size), object.bytes, size);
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

struct code *gdb_load(const struct process *process, const struct registration *entry)
{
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
    code_add_fingerprint(code, entry->entry + offsetof(struct gdb_entry, object), place,
                         sizeof place);
    code_fingerprint_start(code, process);
    fingerprint_object(code, entry->address, object, entry->size);
    return code;
}
