#include "profile/runs.h"

enum {
    MAX_PIECES = 1 << 18, /* beyond one for each run */
    MAX_PIECES_FOR_EACH = 1024,
};

static void spread_run(Profile *profile, struct run run, uint64_t step)
{
    struct profile_sample whole = *PROFILE_AT(profile, samples, profile_sample, run.sample);
    for (uint64_t done = 0; done < whole.weight; done += step) {
        struct profile_sample piece = whole;
        piece.weight = MIN(step, whole.weight - done);
        piece.time -= (done + piece.weight / 2) * run.spacing;
        profile->has_weighted_time |= piece.weight > 1;
        if (done == 0)
            *PROFILE_AT(profile, samples, profile_sample, run.sample) = piece;
        else
            g_array_append_val(profile->samples, piece);
    }
}

void profile_spread_runs(Profile *profile, const GArray *runs)
{
    if (runs->len == 0)
        return;
    const struct run *all = (const struct run *)runs->data;
    uint64_t periods = 0, pieces = MIN(MAX_PIECES, (uint64_t)runs->len * MAX_PIECES_FOR_EACH);
    for (guint i = 0; i < runs->len; i++)
        periods += PROFILE_AT(profile, samples, profile_sample, all[i].sample)->weight;
    for (guint i = 0; i < runs->len; i++)
        spread_run(profile, all[i], (periods + pieces - 1) / pieces);
}
