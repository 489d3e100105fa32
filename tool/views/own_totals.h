/*
 * Weights by activity, and by the user's innermost function and line. It keeps nothing of a
 * profile, so that those of several periods can be added up.
 */
#pragma once

#include "profile/profile.h"

struct own_row {
    char *name, *file; /* the file is NULL if unknown */
    uint32_t line;     /* of a line's row; 0 if unknown */
    uint64_t self, total;
    uint64_t activities[ACTIVITY_COUNT]; /* of `self` */

    /* Of a line's row. */
    GHashTable *callees; /* the name of each library function that it calls, to the weight */
    char *text;          /* its source, once own_totals_read_source() has found that */
};

typedef struct own_totals {
    enum measure measure;
    uint64_t weight, activities[ACTIVITY_COUNT];
    uint64_t outside[ACTIVITY_COUNT]; /* those with no frame of the user's */
    bool stands_in;
    GHashTable *functions, *lines;
} OwnTotals;

OwnTotals *own_totals_new(void);
void own_totals_free(OwnTotals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OwnTotals, own_totals_free)

void own_totals_add(OwnTotals *totals, const Profile *profile);

/* The rows of `functions` or `lines`, largest `self` first: those worth showing beside that
 * weight, or all for 0. */
GPtrArray *own_rows(GHashTable *rows, uint64_t of_weight);

/* For the hottest few lines. `folders` are the user's, and may be NULL. */
void own_totals_read_source(OwnTotals *totals, const Profile *profile, char **folders, guint count);
