/* Which module is mapped where in a process, and which sources of generated code those bring. */
#pragma once

#include "base/ration.h"
#include "code/files.h"
#include "code/source.h"

struct layout {
    struct space space;
    struct files *files;
    const struct source_type *const *source_types;

    struct layer recalled; /* during one walk: code that is known to have been there at its time */
    struct layer mappings;
    GHashTable *listed; /* the lines of /proc/PID/maps that `mappings` reflects */
    struct ration rereads;
    uint64_t read_at;

    GPtrArray *sources;    /* richest first */
    GPtrArray *unsearched; /* libraries that may hold a source */
    guint unsearched_from; /* those before it have been searched for interpreters alone */
    bool has_generated_code;
};

void layout_init(struct layout *layout, struct process process, struct sites *sites,
                 struct files *files, const struct source_type *const *source_types);
void layout_clear(struct layout *layout);

/* The kernel says that this was mapped at that time. */
void layout_map(struct layout *layout, const struct mapping *mapping, uint64_t time);

void layout_inherit(struct layout *child, const struct layout *parent);

/* Reads /proc/PID/maps. What is new there counts as mapped from `since` on. */
void layout_read(struct layout *layout, uint64_t since);

/* As layout_read(), unless that has been done too much lately. */
void layout_refresh(struct layout *layout);

/* Asks each source for news. */
void layout_poll(struct layout *layout);

/* Brings the sources that know when their code came up to the time of a sample. */
void layout_advance(struct layout *layout, uint64_t time);

/* Has each interpreter add its frames. */
void layout_weave(struct layout *layout, const struct snapshot *snapshot, struct walk *walk);

/* How many of the sources are worth asking. */
guint layout_source_count(const struct layout *layout);
