/* Method entries, which say whose method a frame is running. */
#pragma once

#include "runtimes/ruby/cache.h"
#include "runtimes/ruby/names.h"

struct ruby_method {
    struct ruby_cached cached;
    unsigned type;
    uint64_t owner, id, body;
    char *prefix; /* or NULL */
    unsigned uses_without_prefix;

    /* Of one that is written in C, once ruby_method_function() has been asked. */
    struct module *function;
    struct module *library;
    GArray *native; /* of struct range, in the library: what a call of it may leave on the stack */
};

void ruby_method_free(void *element);

/* From an environment's entry. It lasts until the next call. NULL if that is not a method's. */
struct ruby_method *ruby_method_at(struct ruby_cache *cache, const struct ruby_heap *heap,
                                   struct ruby_names *names, uint64_t entry);

/* For one that is written in C: its function among script_functions.h's, or NULL. */
struct module *ruby_method_function(struct ruby_method *method, struct ruby_names *names,
                                    GHashTable *functions);
