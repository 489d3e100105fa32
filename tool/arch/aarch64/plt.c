/* A PLT stub has no symbol. It jumps through a slot, and the slot's relocation has the name. */
#include "arch/aarch64/decoder.h"
#include "elf/symbols.h"

#define LANDING_PAD UINT32_C(0xd503245f)

static GHashTable *names_by_slot(Elf *elf)
{
    GHashTable *names = g_hash_table_new(NULL, NULL);
    Elf_Scn *section = elf_find_section(elf, ".rela.plt");
    size_t count = 0;
    const relocation_entry *relocations = section ? elf_relocations(section, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        struct symbol_table table =
            elf_symbol_table(elf, elf_getscn(elf, elf_section_header(section)->sh_link));
        if (ELF64_R_TYPE(relocations[i].r_info) == R_AARCH64_JUMP_SLOT)
            g_hash_table_insert(
                names, GSIZE_TO_POINTER(relocations[i].r_offset),
                (void *)symbol_table_name(&table, ELF64_R_SYM(relocations[i].r_info)));
    }
    return names;
}

/* Stubs vary in length with branch protection. Each has an ADRP and a load, and ends in a jump. */
void symbols_add_stubs(struct symbols *symbols, Elf *elf)
{
    Elf_Scn *section = elf_find_section(elf, ".plt");
    const Elf_Data *code = section ? elf_contents(section) : NULL;
    if (!code)
        return;
    g_autoptr(GHashTable) names = names_by_slot(elf);
    uint64_t pc = elf_section_header(section)->sh_addr, start = 0, slot = 0;
    uint32_t word = 0;
    for (size_t at = 0; at + sizeof word <= code->d_size; at += sizeof word, pc += sizeof word) {
        bool follows_pad = word == LANDING_PAD;
        memcpy(&word, (const uint8_t *)code->d_buf + at, sizeof word);
        struct instruction one = instruction_decode(word, pc);
        if (one.operation == OP_ADDRESS) {
            start = pc - follows_pad * sizeof word;
            slot = one.target;
        }
        slot += one.operation == OP_LOAD ? one.amount : 0;
        const char *target =
            one.operation == OP_JUMP ? g_hash_table_lookup(names, GSIZE_TO_POINTER(slot)) : NULL;
        if (!target || !*target)
            continue;
        g_autofree char *name = g_strconcat(target, "@plt", NULL);
        struct symbol symbol = {{start, pc + sizeof word},
                                g_string_chunk_insert(symbols->made_names, name),
                                .sized = true};
        g_array_append_val(symbols->functions, symbol);
        slot = 0;
    }
}
