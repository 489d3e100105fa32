/*
 * An ELF file, on disk or in memory, and the parts of it that libelf does not check or find.
 * libelf's handles are not shared between threads, so each opens its own on the same image.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/elf_sections.h"

/* libelf points straight into the bytes, where a JIT may have packed these at any address. */
typedef Elf64_Phdr program_header __attribute__((aligned(1)));
typedef Elf64_Shdr section_header __attribute__((aligned(1)));
typedef Elf64_Sym symbol_entry __attribute__((aligned(1)));
typedef Elf64_Rela relocation_entry __attribute__((aligned(1)));

struct elf_image {
    int fd;        /* or -1 */
    GBytes *bytes; /* when there is no file */
};

#define NO_ELF_IMAGE ((struct elf_image){.fd = -1})

void elf_image_clear(struct elf_image *image);

/* A new handle, or NULL unless the image is 64-bit little-endian ELF. */
Elf *elf_image_open(const struct elf_image *image);

/* The same file with no section headers; NO_ELF_IMAGE unless the image is a file. */
struct elf_image elf_image_without_sections(const struct elf_image *image);

/* For a file made here, whose section headers follow this one. The second is that of their names.
 */
Elf64_Ehdr elf_header_for_sections(uint16_t count);

static inline const section_header *elf_section_header(Elf_Scn *section)
{
    return elf64_getshdr(section);
}

Elf_Scn *elf_find_section(Elf *elf, const char *name);
const char *elf_section_name(Elf *elf, Elf_Scn *section);

/* A section's contents, decompressed; NULL if it has none. */
Elf_Data *elf_contents(Elf_Scn *section);

GBytes *elf_build_id(Elf *elf);

/* The program headers. Sets the count to 0 if there are none. */
const program_header *elf_segments(Elf *elf, size_t *count);

/* What is loaded at an address, in a segment with these PF_ flags: at most `size` bytes. */
struct cursor elf_loaded_bytes(Elf *elf, uint64_t address, uint64_t size, uint32_t flags);

/* Sets the count to 0 unless the section is a list of relocations. */
const relocation_entry *elf_relocations(Elf_Scn *section, size_t *count);

/* The address of any defined symbol, data included, or 0. */
uint64_t elf_find_symbol(Elf *elf, const char *name);

/* The address of the word that the loader fills with that of a symbol, or 0. */
uint64_t elf_find_import(Elf *elf, const char *name);

struct symbol_table {
    const symbol_entry *entries;
    size_t count;
    const char *names;
    size_t names_size;
};

/* Empty unless the section is a sound symbol table. */
struct symbol_table elf_symbol_table(Elf *elf, Elf_Scn *section);
const char *symbol_table_name(const struct symbol_table *table, size_t index);

/* The entries of the defined symbols whose names start with these bytes. */
GPtrArray *symbol_table_search(const struct symbol_table *table, const char *start, size_t size);

uint64_t elf_symbol_address(Elf *elf, const symbol_entry *symbol);

/* NULL for a symbol that is in none. */
const section_header *elf_symbol_section(Elf *elf, const symbol_entry *symbol);

/* The `read` of a struct code_reader whose context is an Elf. */
size_t elf_read_instructions(void *elf, uint64_t address, void *bytes, size_t size);
