/* The code that one source knows of, by address. Layers overlap; the code within one does not. */
#pragma once

#include "code/space.h"

struct source;

struct layer {
    struct space *space;
    GTree *pieces;
    struct source *source; /* that keeps its code here, or NULL */
};

void layer_init(struct layer *layer, struct space *space);
void layer_clear(struct layer *layer);

/* Both forget the cached sites that they outdate. Adding removes whatever it overlaps. */
void layer_add(struct layer *layer, struct code *code);
void layer_remove(struct code *code);

/* Removes all of its code. */
void layer_empty(struct layer *layer);

/* The lowest code that has an address in the range, or NULL. */
struct code *layer_first(const struct layer *layer, uint64_t start, uint64_t end);

static inline struct code *layer_find(const struct layer *layer, uint64_t address)
{
    return layer_first(layer, address, address + 1);
}
