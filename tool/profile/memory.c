#include "profile/memory.h"

#include "base/clock.h"
#include "profile/fxt_file.h"

void profile_add_memory(Profile *profile, const usp_fxt_record *counter)
{
    if (!fxt_string_is(counter->category, MEMORY_CATEGORY) ||
        !fxt_string_is(counter->name, MEMORY_COUNTER) || counter->arg_count != 1 ||
        counter->args->type != USP_FXT_UINT64)
        return;
    struct memory_reading reading = {counter->time, MIN(counter->args->value.u, INT64_MAX),
                                     (uint32_t)counter->pid};
    for (; reading.series < MEMORY_SERIES_COUNT; reading.series++)
        if (fxt_string_is(counter->args->name, memory_series_name(reading.series)))
            g_array_append_val(profile->memory, reading);
}

void profile_finish_memory(Profile *profile, GHashTable *process_names)
{
    sort_by_time(profile->memory);
    for (guint i = 0; i < profile->memory->len; i++) {
        struct memory_reading *reading = PROFILE_AT(profile, memory, memory_reading, i);
        reading->process_name =
            g_hash_table_lookup(process_names, GSIZE_TO_POINTER(reading->pid)) ?: "";
    }
}

void profile_filter_memory(Profile *profile, const bool *threads, uint64_t start, uint64_t end)
{
    if (threads || start > 0 || end != NEVER)
        profile->unplaced_peak = 0;
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    for (guint i = 0; threads && i < profile->threads->len; i++)
        if (threads[i])
            g_hash_table_add(pids, GSIZE_TO_POINTER(PROFILE_AT(profile, threads, thread, i)->pid));

    /* Only changes are written, so the last level before the range holds into it. */
    g_autoptr(GHashTable) levels = g_hash_table_new(NULL, NULL);
    struct memory_reading *all = (struct memory_reading *)profile->memory->data;
    guint first = profile->memory->len;
    for (guint i = first; i-- > 0;) {
        void *level = GSIZE_TO_POINTER((size_t)all[i].pid * MEMORY_SERIES_COUNT + all[i].series);
        if (all[i].time < end &&
            (!threads || g_hash_table_contains(pids, GSIZE_TO_POINTER(all[i].pid))) &&
            (all[i].time >= start ||
             (all[i].series != MEMORY_PEAK && g_hash_table_add(levels, level))))
            all[--first] = all[i];
    }
    g_array_remove_range(profile->memory, 0, first);
}
