#include "probe/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 16,
    GROWTH = 4,
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

struct usp_key usp_key_of(const char *text)
{
    size_t length = strlen(text);
    uint64_t hash = length, word = 0;
    if (length < sizeof word) {
        for (size_t i = 0; i < length; i++)
            word = word << 8 | (uint8_t)text[i];
    } else {
        for (size_t i = 0; i + sizeof word < length; i += sizeof word) {
            memcpy(&word, text + i, sizeof word);
            hash = mix(hash, word);
        }
        memcpy(&word, text + length - sizeof word, sizeof word);
    }
    return (struct usp_key){text, length, mix(mix(hash, word), 0)};
}

static uint8_t tag_of(uint64_t hash)
{
    return hash >> 56 | 1;
}

static uint32_t wrap(const struct usp_names *names, uint64_t index)
{
    return index & (names->capacity - 1);
}

char *usp_names_find(const struct usp_names *names, const struct usp_key *key)
{
    if (names->count == 0)
        return NULL;
    for (uint32_t i = wrap(names, key->hash); names->tags[i]; i = wrap(names, i + 1))
        if (names->tags[i] == tag_of(key->hash) && strcmp(names->members[i], key->text) == 0)
            return names->members[i];
    return NULL;
}

void usp_names_add(struct usp_names *names, char *member, uint64_t hash)
{
    uint32_t i = wrap(names, hash);
    while (names->tags[i])
        i = wrap(names, i + 1);
    names->tags[i] = tag_of(hash);
    names->members[i] = member;
    names->count++;
}

bool usp_names_reserve(struct usp_names *names)
{
    if (names->count < names->capacity / 4 * 3)
        return true;
    struct usp_names grown = {.capacity =
                                  names->capacity ? names->capacity * GROWTH : FIRST_CAPACITY};
    grown.members = calloc(grown.capacity, sizeof *grown.members + sizeof *grown.tags);
    if (!grown.members)
        return false;
    grown.tags = (uint8_t *)(grown.members + grown.capacity);
    for (uint32_t i = 0; i < names->capacity; i++)
        if (names->tags[i])
            usp_names_add(&grown, names->members[i], usp_key_of(names->members[i]).hash);
    free(names->members);
    *names = grown;
    return true;
}

static char *take(struct usp_names *names, uint32_t index)
{
    char *member = names->members[index];
    names->members[index] = NULL;
    names->tags[index] = 0;
    names->count--;
    return member;
}

void usp_names_remove(struct usp_names *names, const char *member)
{
    uint32_t i = wrap(names, usp_key_of(member).hash);
    while (names->members[i] != member)
        i = wrap(names, i + 1);
    take(names, i);
    /* A search stops at a gap, so the members after this one find their places again. */
    for (i = wrap(names, i + 1); names->tags[i]; i = wrap(names, i + 1)) {
        char *moved = take(names, i);
        usp_names_add(names, moved, usp_key_of(moved).hash);
    }
    if (names->count == 0)
        usp_names_clear(names);
}

void usp_names_clear(struct usp_names *names)
{
    free(names->members);
    *names = (struct usp_names){0};
}
