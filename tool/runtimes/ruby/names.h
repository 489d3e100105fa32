/* The names of methods and classes, which are read from the process as it is now. */
#pragma once

#include "runtimes/ruby/objects.h"

struct ruby_names {
    struct ruby_heap heap;
    const struct source *source;
    uint64_t table; /* the variable that holds the array of all symbols, once it is found */
    unsigned searches;
    GHashTable *symbols; /* by ID */
};

void ruby_names_init(struct ruby_names *names, const struct source *source,
                     const struct ruby_layout *layout);
void ruby_names_clear(struct ruby_names *names);

/* It lasts until the next call. NULL if it cannot be read. */
const char *ruby_symbol_name(struct ruby_names *names, uint64_t id);

/* What comes before the names of a class's methods: "Set#" or "File.". NULL if it has no name. */
char *ruby_method_prefix(struct ruby_names *names, uint64_t owner);
