/* A PLT stub has no symbol. It jumps through a slot, and the slot's relocation has the name. */
#include "elf/symbols.h"

enum {
    JUMP_SIZE = 6,
    USUAL_STUB_SIZE = 16
};

static GHashTable *names_by_slot(Elf *elf)
{
    GHashTable *names = g_hash_table_new(NULL, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        size_t count;
        const relocation_entry *relocations = elf_relocations(section, &count);
        if (count == 0)
            continue;
        struct symbol_table table =
            elf_symbol_table(elf, elf_getscn(elf, elf_section_header(section)->sh_link));
        for (size_t i = 0; i < count; i++) {
            unsigned type = ELF64_R_TYPE(relocations[i].r_info);
            if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
                g_hash_table_insert(
                    names, GSIZE_TO_POINTER(relocations[i].r_offset),
                    (void *)symbol_table_name(&table, ELF64_R_SYM(relocations[i].r_info)));
        }
    }
    return names;
}

static void add_stubs_of(struct symbols *symbols, const section_header *header,
                         const Elf_Data *code, GHashTable *names)
{
    size_t size = header->sh_entsize == USUAL_STUB_SIZE / 2 ? header->sh_entsize : USUAL_STUB_SIZE;
    for (size_t at = 0; at + size <= code->d_size; at += size) {
        const uint8_t *stub = (const uint8_t *)code->d_buf + at;
        const uint8_t *jump = memmem(stub, size - sizeof(int32_t), "\xff\x25", 2);
        if (!jump)
            continue;
        int32_t distance;
        memcpy(&distance, jump + 2, sizeof distance);
        uint64_t start = header->sh_addr + at, slot = start + (jump - stub) + JUMP_SIZE + distance;
        const char *target = g_hash_table_lookup(names, GSIZE_TO_POINTER(slot));
        if (!target || !*target)
            continue;
        g_autofree char *name = g_strconcat(target, "@plt", NULL);
        struct symbol symbol = {
            {start, start + size}, g_string_chunk_insert(symbols->made_names, name), .sized = true};
        g_array_append_val(symbols->functions, symbol);
    }
}

void symbols_add_stubs(struct symbols *symbols, Elf *elf)
{
    g_autoptr(GHashTable) names = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf_Data *code =
            g_str_has_prefix(elf_section_name(elf, section), ".plt") ? elf_contents(section) : NULL;
        if (!code)
            continue;
        if (!names)
            names = names_by_slot(elf);
        add_stubs_of(symbols, elf_section_header(section), code, names);
    }
}
