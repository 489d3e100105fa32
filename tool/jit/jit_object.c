/*
 * LLVM hands out the compiler's own output, with at most the addresses of its sections filled in.
 * The tables and DWARF in it still await their relocations, so this does a linker's work on a copy.
 */
#include "jit/jit_object.h"

#include "elf/elf_module.h"

struct object {
    uint8_t *bytes;
    size_t size;
    section_header *sections;
    size_t count;
};

static void *part(const struct object *object, uint64_t offset, uint64_t size)
{
    return offset <= object->size && size <= object->size - offset ? object->bytes + offset : NULL;
}

/* The headers are changed in place, which libelf offers only for files. */
static bool open_object(struct object *object, void *bytes, size_t size)
{
    *object = (struct object){bytes, size};
    const Elf64_Ehdr *header = part(object, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    object->count = header->e_shnum;
    object->sections = part(object, header->e_shoff, object->count * sizeof(Elf64_Shdr));
    return object->sections;
}

bool jit_object_place_section(void *bytes, size_t size, uint64_t index, struct range place)
{
    struct object object;
    if (!open_object(&object, bytes, size) || index >= object.count)
        return false;
    for (size_t i = 0; i < object.count; i++)
        object.sections[i].sh_addr = 0;
    section_header *section = &object.sections[index];
    section->sh_addr = place.start;
    return (section->sh_flags & SHF_EXECINSTR) && section->sh_size == place.end - place.start;
}

static bool is_loaded_code(const section_header *section)
{
    return (section->sh_flags & SHF_EXECINSTR) && section->sh_addr &&
           section->sh_addr + section->sh_size > section->sh_addr;
}

/* Any address will do for the other sections, if it is clear of the code and within its reach. */
static void place_the_rest(const struct object *object)
{
    uint64_t next = 0;
    for (size_t i = 0; i < object->count; i++)
        if (is_loaded_code(&object->sections[i]))
            next = MAX(next, object->sections[i].sh_addr + object->sections[i].sh_size);
    for (size_t i = 0; i < object->count; i++) {
        section_header *section = &object->sections[i];
        if (!(section->sh_flags & SHF_ALLOC)) {
            section->sh_addr = 0;
        } else if (!section->sh_addr) {
            section->sh_addr = (next + 15) & -UINT64_C(16);
            next = section->sh_addr + section->sh_size;
        }
    }
}

static void relocate_one(const struct object *object, const section_header *target,
                         const relocation_entry *relocation, uint64_t value)
{
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    bool is_wide = type == RELOCATION_64 || type == RELOCATION_64_FROM_PC;
    bool is_narrow = type == RELOCATION_32 || type == RELOCATION_32_FROM_PC;
    size_t width = is_wide ? 8 : is_narrow || type == RELOCATION_32_SIGNED ? 4 : 0;
    if (type == RELOCATION_32_FROM_PC || type == RELOCATION_64_FROM_PC)
        value -= target->sh_addr + relocation->r_offset;
    uint8_t *contents = part(object, target->sh_offset, target->sh_size);
    if (contents && relocation->r_offset < target->sh_size &&
        width <= target->sh_size - relocation->r_offset)
        memcpy(contents + relocation->r_offset, &value, width);
}

static void relocate(const struct object *object)
{
    /* Read from a copy, so that a relocation cannot rewrite the headers that bound the next. */
    struct elf_image original = {.fd = -1, .bytes = g_bytes_new(object->bytes, object->size)};
    Elf *elf = elf_image_open(&original);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        size_t count;
        const relocation_entry *relocations = elf_relocations(section, &count);
        const section_header *header = elf_section_header(section);
        const section_header *target =
            count ? elf_section_header(elf_getscn(elf, header->sh_info)) : NULL;
        if (!target || (target->sh_flags & SHF_EXECINSTR))
            continue;
        struct symbol_table symbols = elf_symbol_table(elf, elf_getscn(elf, header->sh_link));
        for (size_t i = 0; i < count; i++) {
            size_t symbol = ELF64_R_SYM(relocations[i].r_info);
            if (symbol < symbols.count)
                relocate_one(object, target, &relocations[i],
                             elf_symbol_address(elf, &symbols.entries[symbol]) +
                                 relocations[i].r_addend);
        }
    }
    elf_end(elf);
    elf_image_clear(&original);
}

void jit_object_list_code(const Elf64_Shdr *sections, size_t count, GArray *ranges)
{
    for (const Elf64_Shdr *section = sections; count-- > 0; section++)
        if (is_loaded_code(section))
            g_array_append_val(
                ranges, ((struct range){section->sh_addr, section->sh_addr + section->sh_size}));
}

struct module *jit_object_load(void *bytes, size_t size, GArray *ranges)
{
    struct object object;
    if (!open_object(&object, bytes, size)) {
        g_free(bytes);
        return NULL;
    }
    jit_object_list_code(object.sections, object.count, ranges);
    if (((const Elf64_Ehdr *)bytes)->e_type == ET_REL) {
        place_the_rest(&object);
        relocate(&object);
    }
    struct elf_image image = {.fd = -1, .bytes = g_bytes_new_take(bytes, size)};
    struct module *module = elf_module_new(image, FRAME_JIT, JIT_PATH);
    if (module && ranges->len == 0)
        elf_module_list_functions(module, ranges);
    return module;
}
