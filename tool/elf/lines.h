/* Source lines and inlined calls, from DWARF. */
#pragma once

#include "elf/image.h"

struct lines;

/*
 * NULL if the image has no DWARF. It describes the program at `path` under `root`; those three
 * must outlive the result.
 *
 * If DWARF is there but cannot be had, these set `*problem`, unless it is set already, to a line
 * for the user.
 */
struct lines *lines_open(const struct elf_image *image, int root, const char *path, char **problem);
void lines_close(struct lines *lines);

/* Appends struct source_line, outermost first. The first may lack a function name. */
void lines_at(struct lines *lines, uint64_t address, GArray *found, char **problem);
