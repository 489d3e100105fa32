#include "profile/measure.h"

static const char *const names[MEASURE_COUNT] = {"time", "allocated", "live"};

const char *measure_name(enum measure measure)
{
    return names[measure];
}

enum measure measure_named(const char *name)
{
    enum measure measure = 0;
    while (measure < MEASURE_COUNT && !g_str_equal(name, names[measure]))
        measure++;
    return measure;
}

bool profile_has_measure(const Profile *profile, enum measure measure)
{
    if (measure == MEASURE_TIME)
        return true;
    if (!profile->has_allocations)
        return profile->alloc_interval;
    return measure == MEASURE_ALLOCATED || profile->has_blocks;
}

GArray *profile_samples_of(const Profile *profile, enum measure measure)
{
    if (measure == MEASURE_TIME)
        return g_array_ref(profile->time_samples);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
    for (guint i = 0; i < profile->allocations->len; i++) {
        const struct profile_allocation *allocation =
            PROFILE_AT(profile, allocations, profile_allocation, i);
        if (allocation_counts_as(allocation, measure))
            g_array_append_vals(samples, &allocation->sample, 1);
    }
    return samples;
}

void profile_set_measure(Profile *profile, enum measure measure)
{
    g_array_unref(profile->samples);
    profile->samples = profile_samples_of(profile, measure);
    profile->measure = measure;
}

static int compare_blocks(const void *one, const void *other)
{
    return compare_ascending(((const struct release *)one)->block,
                             ((const struct release *)other)->block);
}

static void keep_first_releases(GArray *array)
{
    g_array_sort(array, compare_blocks);
    struct release *releases = (struct release *)array->data;
    guint kept = 0;
    for (guint i = 0; i < array->len; i++)
        if (kept > 0 && releases[kept - 1].block == releases[i].block)
            releases[kept - 1].time = MIN(releases[kept - 1].time, releases[i].time);
        else
            releases[kept++] = releases[i];
    g_array_set_size(array, kept);
}

const struct release *profile_find_release(const Profile *profile, uint64_t block)
{
    const GArray *all = profile->releases;
    return all->len ? bsearch(&(struct release){block}, all->data, all->len, sizeof(struct release),
                              compare_blocks)
                    : NULL;
}

void profile_match_releases(Profile *profile)
{
    keep_first_releases(profile->releases);
    for (guint i = 0; i < profile->allocations->len; i++) {
        struct profile_allocation *allocation =
            PROFILE_AT(profile, allocations, profile_allocation, i);
        const struct release *release = profile_find_release(profile, allocation->block);
        if (release)
            allocation->released = MAX(release->time, allocation->sample.time);
    }
}
