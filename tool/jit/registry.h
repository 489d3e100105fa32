/*
 * Follows a list of registered code that lives in the process and changes while it is read.
 *
 * Reading a long list before every sample would cost too much, so a poll reads from the newest end
 * only until it meets an entry that is known and unchanged. A pass over the whole list is made, as
 * far as a rate limit of time allows, after any change, now and then, and when an address is not
 * found.
 */
#pragma once

#include "base/rate_limit.h"
#include "code/source.h"

enum {
    MAX_REGISTERED = 1 << 20
};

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
};

struct registry {
    struct source source;
    const struct registry_ops *ops;
    GHashTable *entries; /* by address */
    GHashTable *owners;  /* the set of their code */
    struct rate_limit rate_limit;
    uint64_t last_heads;
    bool may_have_changed, has_doubts;
    uint64_t passed_at;

    struct {
        uint64_t number, heads;
        int depth;
        GPtrArray *visited;
    } walk;
};

void registry_init(struct registry *registry, const struct registry_ops *ops);

/* False if the walk should go no further along this list. */
bool registry_visit(struct registry *registry, struct registration registration);

void registry_notice_full(struct source *source);

/* For struct source_type. */
void registry_poll(struct source *source);
void registry_search(struct source *source, uint64_t address);
void registry_close(struct source *source);
