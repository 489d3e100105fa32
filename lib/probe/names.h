/*
 * A hash set of strings that live elsewhere. A member is the last field of the thing that it names,
 * so finding the name finds the thing. Empty when zeroed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct usp_names {
    char **members;
    uint8_t *tags; /* a few bits of each member's hash, or 0 where there is none */
    uint32_t capacity;
    uint32_t count;
};

struct usp_key {
    const char *text;
    size_t length;
    uint64_t hash;
};

struct usp_key usp_key_of(const char *text);

char *usp_names_find(const struct usp_names *names, const struct usp_key *key);

/* Makes room for one more member, so that adding it cannot fail. */
bool usp_names_reserve(struct usp_names *names);
void usp_names_add(struct usp_names *names, char *member, uint64_t hash);
void usp_names_remove(struct usp_names *names, const char *member);
void usp_names_clear(struct usp_names *names);

#define USP_NAMED(member, type, field) ((type *)((member)-offsetof(type, field)))
