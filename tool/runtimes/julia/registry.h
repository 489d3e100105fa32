/* The maps of Julia's JITDebugInfoRegistry, in its src/debug-registry.h. */
#pragma once

#include "process/process.h"

/* libstdc++'s red-black tree, here in descending order of address. */
struct registry_map {
    uint64_t comparator;
    uint32_t colour, padding;
    uint64_t root, leftmost, rightmost, count;
};

struct registry_links {
    uint32_t colour, padding;
    uint64_t parent, left, right;
    uint64_t address;
};

/* The entry with the highest address up to this one, which begins with its links; or 0. */
uint64_t julia_registry_search(const struct process *process, uint64_t map, uint64_t address);
