/* Instruction sequences: the compiled form of a method, block, class body or file. */
#pragma once

#include "runtimes/ruby/cache.h"
#include "runtimes/ruby/objects.h"

struct ruby_iseq {
    struct ruby_cached cached;
    char *label, *file; /* such as "block (2 levels) in parse" */
    const char *method; /* the end of the label, if that is a method's name */
    uint64_t instructions;
    uint32_t words;
    GArray *lines;

    /* As it was last shown. */
    struct module *function;
    char *prefix;
};

void ruby_iseq_free(void *element);

/* It lasts until the next call. NULL if there was no iseq there. */
struct ruby_iseq *ruby_iseq_at(struct ruby_cache *cache, const struct ruby_heap *heap,
                               uint64_t address);

/* False if the pc is not in its instructions. */
bool ruby_iseq_line(const struct ruby_iseq *iseq, uint64_t pc, uint32_t *line);

/* The line that all of these instructions have, or 0. */
uint32_t ruby_iseq_only_line(const struct ruby_iseq *iseq, struct range instructions);

/* Its function among script_functions.h's, as a method of the class with that prefix or of none. */
struct module *ruby_iseq_function(struct ruby_iseq *iseq, GHashTable *functions,
                                  const char *prefix);
