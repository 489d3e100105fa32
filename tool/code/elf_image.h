/* The bytes of an ELF file, on disk or in memory. libelf's handles are not shared between threads.
 */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>

struct elf_image {
    int fd;        /* or -1 */
    GBytes *bytes; /* when there is no file */
};

#define NO_ELF_IMAGE ((struct elf_image){.fd = -1})

void elf_image_clear(struct elf_image *image);

/* A new handle, or NULL unless the image is 64-bit little-endian ELF. */
Elf *elf_image_open(const struct elf_image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* The same file with no section headers; NO_ELF_IMAGE unless the image is a file. */
struct elf_image elf_image_without_sections(const struct elf_image *image);

Elf_Scn *elf_find_section(Elf *elf, const char *name);
const char *elf_section_name(Elf *elf, Elf_Scn *section);

/* A section's contents, decompressed; NULL if it has none. */
Elf_Data *elf_contents(Elf_Scn *section);

GBytes *elf_build_id(Elf *elf);

/* The program headers. Sets the count to 0 if there are none. */
const Elf64_Phdr *elf_segments(Elf *elf, size_t *count);
