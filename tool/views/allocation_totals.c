#include "views/allocation_totals.h"

#include "profile/measure.h"
#include "views/numbering.h"
#include "views/totals.h"

struct allocation_rate allocation_rate(const Profile *profile)
{
    struct allocation_rate rate = {0};
    for (guint i = 0; i < profile->allocations->len; i++) {
        const struct profile_allocation *allocation =
            PROFILE_AT(profile, allocations, profile_allocation, i);
        rate.samples += !allocation->is_carried;
        rate.bytes += allocation->is_carried ? 0 : allocation->sample.weight;
    }
    uint64_t duration = profile->end_time - profile->start_time;
    rate.bytes_per_second = duration ? (double)rate.bytes * SECOND / (double)duration : 0;
    return rate;
}

static int compare_types(const void *left, const void *right)
{
    const struct type_total *one = left, *other = right;
    return compare_descending(one->bytes, other->bytes) ?: strcmp(one->name, other->name);
}

GArray *type_totals(const Profile *profile)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct type_total));
    g_autoptr(Numbering) names = numbering_new();
    for (guint i = 0; profile->measure != MEASURE_TIME && i < profile->allocations->len; i++) {
        const struct profile_allocation *allocation =
            PROFILE_AT(profile, allocations, profile_allocation, i);
        if (!allocation->type || !allocation_counts_as(allocation, profile->measure))
            continue;
        uint32_t number;
        if (numbering_add(names, GPOINTER_TO_SIZE(allocation->type), &number))
            g_array_append_val(rows, ((struct type_total){allocation->type}));
        struct type_total *row = &g_array_index(rows, struct type_total, number);
        row->bytes += allocation->sample.weight;
        row->objects += objects_of(allocation);
    }
    g_array_sort(rows, compare_types);
    return rows;
}
