/* The sections of DWARF, however they are compressed, and libdw's view of a chosen set of them. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/image.h"

/* Those that lines, inlined calls and unwind tables need. */
enum debug_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_RNGLISTS,
    DEBUG_RANGES,
    DEBUG_ADDR,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_TYPES,
    DEBUG_FRAME, /* the only one that lines do not need */
    DEBUG_SECTION_COUNT
};

/* The next section called .debug_NAME or .zdebug_NAME, or the first after NULL. */
Elf_Scn *debug_section_next(Elf *elf, Elf_Scn *section, const char *name);

/* Its contents, which last no longer than `elf`. NULL for NULL, or if they cannot be unpacked. */
GBytes *debug_section_unpack(Elf *elf, Elf_Scn *section);

/* The first section of a kind, or NULL. Those of a split unit end with ".dwo". */
Elf_Scn *debug_section_find(Elf *elf, enum debug_section kind, bool is_split);

static inline struct cursor cursor_of_bytes(GBytes *bytes)
{
    return bytes ? cursor_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NO_BYTES;
}

/*
 * libdw as it would read a file with these sections and no others. It then unpacks nothing, and
 * knows of no further file to open. The bytes are not copied.
 */
struct dwarf_view {
    Dwarf *dwarf; /* NULL if it is not open */
    Elf *elf;
    struct elf_image headers;
};

bool dwarf_view_open(struct dwarf_view *view, const struct cursor sections[DEBUG_SECTION_COUNT]);

/* Accepts one that is zeroed. */
void dwarf_view_close(struct dwarf_view *view);
