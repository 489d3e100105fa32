/* The strings, dictionaries and attributes of an interpreter that runs on. */
#pragma once

#include "process/steady_reader.h"
#include "runtimes/cpython/layout.h"

struct cpython_objects {
    const struct cpython_layout *at;
    struct process process;
    struct steady_reader *cache; /* or NULL */
};

/* 0 if it cannot be read. */
uint64_t cpython_word(const struct cpython_objects *objects, uint64_t address);

/* The lowest 30 bits of an integer, or 0. */
uint32_t cpython_first_digit(const struct cpython_objects *objects, uint64_t integer);

/* NULL unless it is a short one, and not empty. */
char *cpython_string(const struct cpython_objects *objects, uint64_t string);

/* Where the pointer to the value is kept, or 0. The dictionary must not be an object's own. */
uint64_t cpython_attribute_slot(const struct cpython_objects *objects, uint64_t object,
                                const char *name);
uint64_t cpython_item_slot(const struct cpython_objects *objects, uint64_t dict, const char *key);
