/*
 * Which entry of a long list has the code at each address. Several threads use them at once.
 *
 * Walks are numbered as they begin, and go from new entries to old. So where a JIT has left an old
 * entry in place, a later walk wins, and within one, the entry that it met first.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/range.h"

struct outline {
    struct range range;
    uint64_t entry, walk;
    uint64_t first_seen, first_poll;
    uint32_t digest;
};

struct outline_news {
    GArray *vacated; /* of struct range: code there is no longer what it was. NULL if none. */
    bool has_arrivals, has_overflowed;
};

struct outlines;

struct outlines *outlines_new(uint64_t polls);
void outlines_free(struct outlines *self);

/* False if the entry was known, with that digest. */
bool outlines_add(struct outlines *self, const GArray *ranges, uint64_t entry, uint32_t digest,
                  uint64_t walk);

/* After a walk that has met every entry. */
void outlines_drop_older(struct outlines *self, uint64_t walk);

bool outlines_find(struct outlines *self, uint64_t address, struct outline *found);

/* Whether no other entry has any of these ranges. */
bool outlines_allow(struct outlines *self, const GArray *ranges, uint64_t entry);

/* Since the last call. Those that come from now on are dated by that count of polls. */
struct outline_news outlines_take_news(struct outlines *self, uint64_t polls);
