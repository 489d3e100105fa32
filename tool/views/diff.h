/* What changed between two recordings, and whether chance could explain it. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum side {
    OLD,
    NEW,
    SIDES
};

struct change {
    uint64_t samples[SIDES], weights[SIDES];
    double percent[SIDES]; /* of its own run; if absolute, of the old run's */
    bool is_noise;
};

struct function_change {
    const char *name;
    struct change self, total;
};

typedef struct diff {
    const Profile *profiles[SIDES];
    bool is_absolute;
    uint64_t samples[SIDES], weights[SIDES];
    double percent_per_weight[SIDES];
    double noise_level; /* a change that chance makes more often than this is noise */
    GArray *functions;  /* of struct function_change */
} Diff;

/*
 * Both profiles must have samples, of one measure, and must outlive the diff. Their functions are
 * renamed, so that names which differ from run to run match.
 */
Diff *diff_new(Profile *old, Profile *new, bool is_absolute);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

struct change diff_judge(const Diff *diff, const uint64_t samples[SIDES],
                         const uint64_t weights[SIDES]);

/* In percentage points. */
static inline double growth_of(const struct change *change)
{
    return change->percent[NEW] - change->percent[OLD];
}

/* The function that grew most, beyond noise, in self or total time; or NULL. */
const struct function_change *diff_worst(const Diff *diff, double *growth);

void diff_print_text(const Diff *diff, FILE *out);
void diff_print_json(const Diff *diff, FILE *out);
void diff_print_svg(const Diff *diff, FILE *out);
void diff_print_html(const Diff *diff, FILE *out);
