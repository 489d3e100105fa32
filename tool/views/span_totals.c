#include "views/span_totals.h"

#include "views/totals.h"

struct group {
    struct span_total row;
    GArray *durations;
    uint64_t covered_until;
};

static guint hash_group(const void *key)
{
    const struct span_total *row = key;
    return g_direct_hash(row->name) * 31 + g_direct_hash(row->thread);
}

static gboolean groups_equal(const void *left, const void *right)
{
    const struct span_total *one = left, *other = right;
    return one->name == other->name && one->thread == other->thread;
}

static struct group *count_in(GHashTable *groups, const char *name, const struct thread *thread)
{
    struct group key = {{name, thread}};
    struct group *group = g_hash_table_lookup(groups, &key);
    if (!group) {
        key.durations = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        g_hash_table_add(groups, group = g_memdup2(&key, sizeof key));
    }
    group->row.count++;
    return group;
}

static void add_span(const Profile *profile, struct group *group, const struct span *span)
{
    uint64_t from = MAX(span->start, MAX(group->covered_until, profile->start_time));
    group->covered_until = MAX(from, MIN(span->end, profile->end_time));
    group->row.covered += group->covered_until - from;
    group->row.unfinished += span->ending == SPAN_UNFINISHED;
    group->row.end_lost += span->ending == SPAN_END_LOST;
    uint64_t duration = span->end - span->start;
    if (span->ending == SPAN_FINISHED)
        g_array_append_val(group->durations, duration);
    if (span->ending != SPAN_UNFINISHED) {
        group->row.max = MAX(group->row.max, duration);
        group->row.total += duration;
        group->row.self += span->self;
    }
}

/* By nearest rank, so that it is a duration that some span had. */
static uint64_t percentile(const GArray *sorted, uint64_t percent)
{
    return sorted->len ? g_array_index(sorted, uint64_t, (sorted->len * percent - 1) / 100) : 0;
}

static void add_row(void *key, void *unused G_GNUC_UNUSED, void *rows)
{
    struct group *group = key;
    sort_by_time(group->durations);
    group->row.median = percentile(group->durations, 50);
    group->row.p99 = percentile(group->durations, 99);
    g_array_append_val(rows, group->row);
    g_array_unref(group->durations);
}

static int compare_rows(const void *left, const void *right)
{
    const struct span_total *one = left, *other = right;
    int order = compare_ascending((uintptr_t)one->thread, (uintptr_t)other->thread);
    order = order ? order : compare_descending(one->total, other->total);
    order = order ? order : compare_descending(one->count, other->count);
    return order ? order : strcmp(one->name, other->name);
}

static GArray *rows_of(GHashTable *groups)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct span_total));
    g_hash_table_foreach(groups, add_row, rows);
    g_array_sort(rows, compare_rows);
    return rows;
}

GArray *span_totals(const Profile *profile, bool by_thread)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(hash_group, groups_equal, g_free, NULL);
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = PROFILE_AT(profile, spans, span, i);
        const struct thread *thread = PROFILE_AT(profile, threads, thread, span->thread);
        add_span(profile, count_in(groups, span->name, by_thread ? thread : NULL), span);
    }
    return rows_of(groups);
}

GArray *instant_totals(const Profile *profile, bool by_thread)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(hash_group, groups_equal, g_free, NULL);
    for (guint i = 0; i < profile->instants->len; i++) {
        const struct instant *instant = PROFILE_AT(profile, instants, instant, i);
        const struct thread *thread = PROFILE_AT(profile, threads, thread, instant->thread);
        count_in(groups, instant->name, by_thread ? thread : NULL);
    }
    return rows_of(groups);
}
