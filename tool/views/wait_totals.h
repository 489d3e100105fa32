/* A recording's waits by kind and by the user's line, apart from threads with nothing to do. */
#pragma once

#include "profile/profile.h"

struct wait_row {
    enum wait_kind kind;
    const struct function *function; /* the user's, or NULL */
    const char *file;                /* NULL if unknown */
    uint32_t line;
    const char *call;    /* the library function in which it waits the most, or NULL */
    const char *process; /* its name, if there is no function; otherwise NULL */
    unsigned threads;
    uint64_t samples;
};

typedef struct wait_totals {
    Profile working; /* shares all but its samples, which leave out the idle ones */
    uint64_t idle_samples;
    unsigned idle_threads; /* that were idle at some time */
    uint64_t running, kinds[WAIT_KIND_COUNT];
    GArray *rows;  /* longest first */
    GArray *kept;  /* the samples of `working`, unless they are the profile's own */
    bool *is_idle; /* for each of the profile's samples, or NULL if none is */
} WaitTotals;

WaitTotals *wait_totals_new(const Profile *profile);
void wait_totals_free(WaitTotals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitTotals, wait_totals_free)
