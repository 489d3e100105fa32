/* Which module is mapped where in a process. */
#pragma once

#include "base/ration.h"
#include "code/files.h"
#include "code/source_set.h"

struct layout {
    struct space space;
    struct files *files;
    struct source_set sources;

    struct layer recalled; /* during one walk: code that is known to have been there at its time */
    struct layer mappings;
    GHashTable *listed; /* the lines of /proc/PID/maps that `mappings` reflects */
    struct ration rereads;
    uint64_t read_at;
};

void layout_init(struct layout *layout, struct process process, struct sites *sites,
                 struct files *files, const struct source_type *const *source_types);
void layout_clear(struct layout *layout);

/* The kernel says that this was mapped at that time. */
void layout_map(struct layout *layout, const struct mapping *mapping, uint64_t time);

/* Gives a forked child what its parent has mapped. */
void layout_inherit(struct layout *child, const struct layout *parent);

/* Reads /proc/PID/maps. What is new there counts as mapped from `since` on. True if that is a file.
 */
bool layout_read(struct layout *layout, uint64_t since);

/* As layout_read(), unless that has been done too much lately. */
void layout_refresh(struct layout *layout);
