/* Each thread that runs JavaScript has a heap. Only its full collections free or move code. */
#pragma once

#include "code/epoch.h"
#include "runtimes/v8/objects.h"

enum {
    V8_PAGE_BYTES = 256 << 10,
    V8_MAX_SPACES = 24,
};

struct v8_heap {
    uint64_t address;
    uint64_t counter; /* where it counts its full collections */
    uint64_t token;   /* a random number beside that, which tells it from a successor */
    uint32_t count;
    uint64_t since;    /* the start of its epoch, or NEVER during a collection */
    uint64_t ended_at; /* when it was found to be gone, or NEVER */

    uint64_t builtins;   /* where it has them, or 0 until that is asked */
    uint64_t stream_map; /* what starts each object with instructions, or 0 until one is met */
    GHashTable *scripts; /* those that have been read, by id */

    /* For heap_size.c: where each space counts its bytes. */
    struct iovec committed[V8_MAX_SPACES];
    size_t space_count;
    unsigned searches;
};

struct v8_heaps {
    struct v8_reader *reader;
    GPtrArray *all;
    unsigned failures; /* pages of a heap whose counter was not found */
};

void v8_heaps_init(struct v8_heaps *heaps, struct v8_reader *reader);
void v8_heaps_clear(struct v8_heaps *heaps);

/* Finds those that have compiled code, so that their epochs start before the first sample. */
void v8_heaps_discover(struct v8_heaps *heaps);

void v8_heaps_poll(struct v8_heaps *heaps);

/* The heap of an address in the first V8_PAGE_BYTES of a page, or NULL. It lasts until a poll. */
struct v8_heap *v8_heaps_find(struct v8_heaps *heaps, uint64_t address);

struct v8_heap *v8_heap_ref(struct v8_heap *heap);
void v8_heap_unref(struct v8_heap *heap);

/* Looks at its counter again. False if a collection has begun or ended since the last look. */
bool v8_heap_is_steady(struct v8_heap *heap, const struct v8_reader *reader);

/* Looks at its token alone, and so begins no epoch. */
bool v8_heap_has_ended(const struct v8_heap *heap, const struct v8_reader *reader);

/* Whether what was read earlier holds for this moment, without another look. */
bool v8_heap_confirms(const struct v8_heap *heap, struct seen_range seen, struct moment moment);
