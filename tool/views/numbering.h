/*
 * Numbers keys from 0, in the order in which they are first seen. Every export needs this for its
 * tables. With a pair of a parent's number and a frame as the key, it is also a call tree.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct numbering {
    GArray *keys; /* of uint64_t, by number */
    GHashTable *numbers;
} Numbering;

Numbering *numbering_new(void);
void numbering_free(Numbering *numbering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Numbering, numbering_free)

/* Gives the key's number, and returns whether the key is new. */
bool numbering_add(Numbering *numbering, uint64_t key, uint32_t *number);

static inline uint32_t number_of(Numbering *numbering, uint64_t key)
{
    uint32_t number;
    numbering_add(numbering, key, &number);
    return number;
}

static inline uint64_t key_of(const Numbering *numbering, uint32_t number)
{
    return g_array_index(numbering->keys, uint64_t, number);
}

static inline uint64_t pair_of(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static inline uint32_t first_of(uint64_t pair)
{
    return pair >> 32;
}

static inline uint32_t second_of(uint64_t pair)
{
    return (uint32_t)pair;
}
