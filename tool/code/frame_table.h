/* Call-frame information on its own: a registered .eh_frame, or a .debug_frame taken from its file.
 */
#pragma once

#include <elfutils/libdw.h>

#include "code/elf_image.h"

/* libdw reads tables only from ELF files, so this makes one with a single section. */
struct elf_image frame_table_wrap(const char *section, uint64_t address, const void *bytes,
                                  size_t size);

/* Appends the struct range of each function that the file's tables describe. */
void frame_table_list_functions(Elf *elf, GArray *functions);
