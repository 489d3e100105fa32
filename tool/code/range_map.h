/* The code that one source knows of, by address. Layers overlap; the code within one does not. */
#pragma once

#include "code/process_context.h"

struct source;

struct range_map {
    struct process_context *context;
    GTree *pieces;
    struct source *source; /* that keeps its code here, or NULL */
};

void range_map_init(struct range_map *map, struct process_context *context);
void range_map_clear(struct range_map *map);

/* Both forget the cached sites that they outdate. Adding removes whatever it overlaps. */
void range_map_add(struct range_map *map, struct code *code);
void range_map_remove(struct code *code);

/* Removes all of its code. */
void range_map_empty(struct range_map *map);

/* The lowest code that has an address in the range, or NULL. */
struct code *range_map_first(const struct range_map *map, uint64_t start, uint64_t end);

static inline struct code *range_map_find(const struct range_map *map, uint64_t address)
{
    return range_map_first(map, address, address + 1);
}
