/* A profile's samples, added up by stack, function and thread. */
#pragma once

#include "profile/profile.h"

struct function_total {
    const struct function *function;
    uint64_t self, total; /* a recursive function counts once in a sample's total */
};

struct thread_total {
    const struct thread *thread;
    uint64_t samples, whole;
    const struct function *hottest;
};

typedef struct totals {
    uint64_t samples, whole, inferred;
    uint64_t *by_stack;
    GArray *functions;  /* those with samples, most self time first */
    GArray *threads;    /* those with samples, busiest first */
    GArray *incomplete; /* of struct loss, commonest first */
} Totals;

Totals *totals_new(const Profile *profile);
void totals_free(Totals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Totals, totals_free)

/* For sorting: larger counts first. */
static inline int compare_descending(uint64_t one, uint64_t other)
{
    return compare_ascending(other, one);
}

/* In percent. */
static inline double share(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
