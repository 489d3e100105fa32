/* Call-frame information: the .eh_frame or .debug_frame of a file, or one that stands alone. */
#pragma once

#include "base/range.h"
#include "elf/image.h"
#include "unwind/rule.h"

struct frame_table;

/* `elf` is a handle on the image, and must outlive the result. */
struct frame_table *frame_table_of_eh_frame(const struct elf_image *image, Elf *elf);

/* NULL if the image has none. */
struct frame_table *frame_table_of_debug_frame(const struct elf_image *image);

void frame_table_free(struct frame_table *table);

/* Accepts a NULL table. */
bool frame_table_rule(struct frame_table *table, uint64_t address, struct rule *rule);

/* libdw reads tables only from ELF files, so this makes one with a single section. */
struct elf_image frame_table_wrap(const char *section, uint64_t address, const void *bytes,
                                  size_t size);

/* The extent of a function, by .eh_frame_hdr, which is far quicker to open than the symbols. */
bool frame_table_find_function(Elf *elf, uint64_t address, struct range *function);

/* Appends the struct range of each function that the file's tables describe. */
void frame_table_list_functions(Elf *elf, GArray *functions);
