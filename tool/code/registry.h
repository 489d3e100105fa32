/*
 * Follows a list of registered code that lives in the process and changes while it is read.
 *
 * Reading a long list before every sample would cost too much, so a poll reads from the newest end
 * only until it meets an entry that is known and unchanged. The whole list is read, as far as a
 * ration of time allows, after any change, now and then, and when an address is not found.
 */
#pragma once

#include "base/ration.h"
#include "code/source.h"

/* Two entries are the same if these are, and if the code's witnesses agree. */
struct registration {
    uint64_t entry; /* its own address */
    uint64_t address, size;
};

struct registry;

struct registry_ops {
    /* Calls registry_visit() on each entry, newest first. False if the list could not be followed.
     */
    bool (*walk)(struct registry *registry);
    /* NULL if the entry makes no sense. */
    struct code *(*load)(struct registry *registry, const struct registration *registration);
};

struct registry {
    struct source source;
    const struct registry_ops *ops;
    GHashTable *entries;
    struct ration ration;
    uint64_t walked_whole_at;
    uint64_t last_heads;
    bool may_have_changed;

    /* The walk under way. */
    int depth;
    uint64_t walk_number, heads;
    GPtrArray *visited;
};

void registry_init(struct registry *registry, const struct registry_ops *ops);

/* False if the walk should go no further along this list. */
bool registry_visit(struct registry *registry, struct registration registration);

/* For struct source_type. */
void registry_poll(struct source *source);
void registry_search(struct source *source, uint64_t address);
void registry_close(struct source *source);
