/* Tells which of several pieces of code was at an address, by fingerprints copied with the stack.
 */
#pragma once

#include "code/range_map.h"
#include "unwind/walk.h"

struct code_versions {
    GArray *known;  /* the latest last */
    GArray *wanted; /* of struct range: their fingerprints */
};

void code_versions_init(struct code_versions *versions);
void code_versions_clear(struct code_versions *versions);

/* Remembers the code of frames that had to be cut from a walk. */
void code_versions_add(struct code_versions *versions, const struct walked_frame *frames,
                       size_t count, uint64_t now);

/* Adds to an empty range map the code that the snapshot shows to have been there. False if none. */
bool code_versions_match(struct code_versions *versions, const struct snapshot *snapshot,
                         struct range_map *map);

/* Empties the map after a walk, and cuts from that walk what it could not safely have used. */
void code_versions_unload(struct range_map *map, struct walk *walk);

/* Forgets code that has given no trouble for a while. */
void code_versions_expire(struct code_versions *versions, uint64_t now);

/* As in struct walk_result. */
static inline const GArray *code_versions_wanted(const struct code_versions *versions)
{
    return versions->wanted->len ? versions->wanted : NULL;
}
