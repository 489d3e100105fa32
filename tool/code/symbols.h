/* The functions that ELF symbol tables name. */
#pragma once

#include "code/elf_image.h"
#include "code/ranges.h"

struct symbol {
    struct range range;
    const char *name;
    uint8_t rank; /* among aliases, the lowest is shown */
    bool sized;   /* if not, the range runs to the end of its section */
};

struct symbols {
    GArray *functions; /* of struct symbol, sorted */
    GPtrArray *handles;
    GStringChunk *made_names;
    bool from_julia;
};

/* The images must outlive the result. Those that are absent are skipped. */
struct symbols *symbols_read(const struct elf_image *images, size_t count);
void symbols_free(struct symbols *symbols);

/* The address of any defined symbol, data included, or 0. */
uint64_t elf_find_symbol(Elf *elf, const char *name);

struct symbol_table {
    const Elf64_Sym *entries;
    size_t count;
    const char *names;
    size_t names_size;
};

/* Empty unless the section is a sound symbol table. */
struct symbol_table elf_symbol_table(Elf *elf, Elf_Scn *section);
const char *symbol_table_name(const struct symbol_table *table, size_t index);
uint64_t elf_symbol_address(Elf *elf, const Elf64_Sym *symbol);

/* Adds "name@plt" for each stub that calls into another module. One file per architecture. */
void symbols_add_stubs(struct symbols *symbols, Elf *elf);
