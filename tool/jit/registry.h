/*
 * Follows a list of registered code that lives in the process and changes while it is read.
 *
 * Reading a long list before every sample would cost too much, so a poll reads from the newest end
 * only until it meets an entry that is known and unchanged. A pass over the whole list is made, as
 * far as a rate limit of time allows, after any change, now and then, and when an address is not
 * found.
 *
 * Two things keep a list of any length from holding up the samples. A pass goes in slices, one to a
 * poll. And past the first thousand entries, only an outline of each is kept until its code runs.
 */
#pragma once

#include "base/rate_limit.h"
#include "code/source.h"

/* Two entries are the same if these are, and if the code's fingerprints agree. */
struct registration {
    uint64_t entry; /* its own address */
    uint64_t address, size;
};

struct registry;

struct registry_ops {
    /* Calls registry_visit() on each entry, newest first. False if it did not reach the end. */
    bool (*walk)(struct registry *registry);
    /* NULL if the entry makes no sense. */
    struct code *(*load)(struct registry *registry, const struct registration *registration);

    /* The rest are optional. As `walk`, from an entry that may have been removed since. */
    bool (*resume)(struct registry *registry, uint64_t entry);
    /* Appends the ranges that `load` would give, and returns a digest of all that it would read. */
    uint32_t (*outline)(struct registry *registry, const struct registration *registration,
                        GArray *ranges);
};

struct registry {
    struct source source;
    const struct registry_ops *ops;
    GHashTable *entries; /* by address */
    GHashTable *owners;  /* a code to its entry */
    struct range_map outlines;
    struct module *outline_module;
    struct rate_limit rate_limit;
    uint64_t last_heads;
    bool may_have_changed, has_doubts;

    struct {
        uint64_t first_walk, ended_at;
        uint64_t next_entry; /* 0 unless one is under way */
        int depth;
        bool is_urgent; /* it has new entries ahead, so it is not rationed */
    } pass;

    struct {
        uint64_t number, heads;
        uint64_t stopped_at; /* the entry that did not fit in the slice, or 0 */
        int64_t allowance;
        int depth;
        GPtrArray *visited;
    } walk;
};

void registry_init(struct registry *registry, const struct registry_ops *ops);

/* False if the walk should go no further along this list. */
bool registry_visit(struct registry *registry, struct registration registration);

/* For struct source_type. */
void registry_poll(struct source *source);
void registry_search(struct source *source, uint64_t address);
void registry_close(struct source *source);
