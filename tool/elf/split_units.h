/*
 * With -gsplit-dwarf, a program keeps a skeleton of each unit, with its addresses and lines. The
 * functions and inlined calls are in a .dwo file beside the object, or in a package of those.
 */
#pragma once

#include "base/range.h"
#include "elf/debug_sections.h"

struct split_units;
struct split_unit;

/* The name that a unit gives its other part, or NULL unless it is a skeleton. */
const char *skeleton_link(Dwarf_Die *unit);

/* For the program at `path` under `root`. The path and its sections must outlive the result. */
struct split_units *split_units_new(int root, const char *path,
                                    const struct cursor sections[DEBUG_SECTION_COUNT]);
void split_units_free(struct split_units *units);

/* It lasts as long as `units`. If there is none, it sets `problem` to a line for the user. */
struct split_unit *split_unit_open(struct split_units *units, Dwarf_Die *skeleton, char **problem);

/* Its files are numbered as in the skeleton's table of lines. */
Dwarf_Die split_unit_root(const struct split_unit *unit);

/* In place of dwarf_ranges(), which would not know the unit's base address. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at,
                            Dwarf_Addr *base, struct range *range);
