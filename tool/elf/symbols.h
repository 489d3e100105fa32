/* The functions that ELF symbol tables name. */
#pragma once

#include "base/ranges.h"
#include "elf/image.h"

struct symbol {
    struct range range;
    const char *name;
    const char *file; /* the source of a local one, or NULL */
    uint8_t rank;     /* among aliases, the lowest is shown */
    bool sized;       /* if not, the end of the range is a guess */
};

struct symbols {
    GArray *functions; /* of struct symbol, sorted */
    GPtrArray *handles;
    GStringChunk *made_names;
    bool is_generated; /* it has a runtime's marker */
};

/* The images must outlive the result. Those that are absent are skipped. */
struct symbols *symbols_read(const struct elf_image *images, size_t count);
void symbols_free(struct symbols *symbols);

/* The set of those functions whose name, up to any dot, one of another source file has too. */
GHashTable *symbols_namesakes(const struct symbols *symbols);

/* Adds "name@plt" for each stub that calls into another module. One file per architecture. */
void symbols_add_stubs(struct symbols *symbols, Elf *elf);
