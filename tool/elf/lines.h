/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "elf/image.h"

struct lines;

/* NULL if the image has no DWARF. It must outlive the result. `root` is its file's. */
struct lines *lines_open(const struct elf_image *image, int root);
void lines_close(struct lines *lines);

/* Appends struct source_line, outermost first. The first may lack a function name. */
void lines_at(struct lines *lines, uint64_t address, GArray *found);
