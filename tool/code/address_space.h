/* Which module is mapped where in a process. */
#pragma once

#include "base/rate_limit.h"
#include "code/mapped_files.h"
#include "code/source_set.h"

struct address_space {
    struct process_context context;
    struct mapped_files *files;
    struct source_set sources;

    struct range_map
        matched; /* during one walk: code that is known to have been there at its time */
    struct range_map mappings;
    GHashTable *listed; /* the lines of /proc/PID/maps that `mappings` reflects */
    struct rate_limit rereads;
    uint64_t read_at;
};

void address_space_init(struct address_space *space, struct process process, struct sites *sites,
                        struct mapped_files *files, const struct source_type *const *source_types);
void address_space_clear(struct address_space *space);

/* The kernel says that this was mapped at that time. */
void address_space_map(struct address_space *space, const struct mapping *mapping, uint64_t time);

/* Gives a forked child what its parent has mapped. */
void address_space_inherit(struct address_space *child, const struct address_space *parent);

/* Reads /proc/PID/maps. What is new there counts as mapped from `since` on. True if that is a file.
 */
bool address_space_read(struct address_space *space, uint64_t since);

/* As address_space_read(), unless that has been done too much lately. */
void address_space_refresh(struct address_space *space);
