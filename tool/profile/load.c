/* Reads a recording in one pass. Its samples go to packets.c, and its spans to events.c. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>

#include "base/error.h"
#include "base/progress_bar.h"
#include "base/text.h"
#include "profile/events.h"
#include "profile/format.h"
#include "profile/fxt_file.h"
#include "profile/measure.h"
#include "profile/memory.h"
#include "profile/packets.h"

enum {
    MAX_FACTS = 16 << 20,
    PROGRESS_STEP = 1 << 20,
};

struct loader {
    Profile *profile;
    struct packets *packets;
    GHashTable *threads;                      /* pid and tid to an index plus one */
    GHashTable *thread_names, *process_names; /* by id */
    GString *unread_facts;
    json_t *facts;
    struct event_log *events;
    bool wants_events;
};

static uint32_t find_thread(void *context, uint64_t pid, uint64_t tid)
{
    struct loader *loader = context;
    GArray *threads = loader->profile->threads;
    void *key = GSIZE_TO_POINTER(pid << 32 ^ tid);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(loader->threads, key));
    if (!number) {
        number = g_array_append_val(threads, ((struct thread){pid, tid}))->len;
        g_hash_table_insert(loader->threads, key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static bool add_facts(struct loader *loader, usp_fxt_string data)
{
    GString *text = g_string_append_len(loader->unread_facts, data.bytes, (gssize)data.size);
    bool ends_line = data.size > 0 && memchr(data.bytes, '\n', data.size);
    for (const char *end; ends_line && (end = memchr(text->str, '\n', text->len));) {
        json_auto_t *facts = json_loadb(text->str, end - text->str, 0, NULL);
        if (json_object_update(loader->facts, facts) != 0)
            return false;
        g_string_erase(text, 0, end + 1 - text->str);
    }
    return text->len < MAX_FACTS;
}

/* False if the record is damaged. */
static bool add_record(struct loader *loader, const usp_fxt_record *record)
{
    if (record->type == USP_FXT_BLOB && record->kind == USP_FXT_BLOB_PERFETTO)
        return packets_feed(loader->packets, record->data.bytes, record->data.size);
    if (record->type == USP_FXT_BLOB && fxt_string_is(record->name, FACTS_BLOB))
        return add_facts(loader, record->data);
    if (record->type == USP_FXT_COUNTER)
        profile_add_memory(loader->profile, record);
    if (loader->wants_events && record->type <= USP_FXT_ASYNC_END &&
        record->type != USP_FXT_COUNTER)
        event_log_add(loader->events, record, find_thread(loader, record->pid, record->tid));
    if (record->type == USP_FXT_KERNEL_OBJECT &&
        (record->kind == USP_FXT_OBJECT_THREAD || record->kind == USP_FXT_OBJECT_PROCESS))
        g_hash_table_insert(
            record->kind == USP_FXT_OBJECT_THREAD ? loader->thread_names : loader->process_names,
            GSIZE_TO_POINTER(record->id),
            (void *)profile_string(loader->profile, record->name.bytes, record->name.size));
    return true;
}

/* Returns why the file could be read only in part, or NULL. */
static char *read_records(struct loader *loader, FxtFile *file, const char *path)
{
    uint64_t shown = 0;
    for (const usp_fxt_record *record; (record = fxt_file_next(file));) {
        if (!add_record(loader, record))
            return g_strdup_printf("%s is damaged at offset %" PRIu64 "; showing what comes before",
                                   path, fxt_file_offset(file));
        if (fxt_file_offset(file) > shown + PROGRESS_STEP) {
            shown = fxt_file_offset(file);
            fxt_file_show_progress(file);
        }
    }
    g_autoptr(GError) fault = NULL;
    if (!fxt_file_was_whole(file, &fault))
        return g_strdup(fault->message);
    if (json_object_get(loader->facts, "version") &&
        !json_is_true(json_object_get(loader->facts, "finished")))
        return g_strdup_printf(
            "%s is cut short: its recorder did not finish; showing what it had written", path);
    return NULL;
}

static const char *text_of(Profile *profile, const json_t *value)
{
    return profile_string(profile, json_string_value(value), json_string_length(value));
}

static uint64_t number_of(const json_t *value)
{
    return MAX(json_integer_value(value), 0);
}

static void apply_facts(Profile *profile, const json_t *facts)
{
    profile->engine = text_of(profile, json_object_get(facts, "engine"));
    profile->command = text_of(profile, json_object_get(facts, "command"));
    profile->frequency = number_of(json_object_get(facts, "frequency"));
    profile->wall = json_is_true(json_object_get(facts, "wall"));
    profile->marks_waits = json_is_true(json_object_get(facts, "marks_waits"));
    profile->alloc_interval = number_of(json_object_get(facts, "alloc_interval"));
    profile->start_time = number_of(json_object_get(facts, "start"));
    profile->end_time = number_of(json_object_get(facts, "end"));
    profile->epoch = number_of(json_object_get(facts, "epoch"));
    profile->unplaced_peak = number_of(json_object_get(facts, "peak_resident"));

    const char *reason;
    json_t *value;
    json_object_foreach (json_object_get(facts, "lost"), reason, value) {
        struct loss loss = {profile_string(profile, reason, strlen(reason)), number_of(value)};
        g_array_append_val(profile->losses, loss);
    }
    const json_t *notices = json_object_get(facts, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        g_ptr_array_add(profile->notices, (void *)text_of(profile, json_array_get(notices, i)));
}

static const char *name_of(GHashTable *names, uint64_t id)
{
    const char *name = g_hash_table_lookup(names, GSIZE_TO_POINTER(id));
    return name ? name : "";
}

/* `array` is in order of the times with which its elements start. */
static void widen(GArray *array, uint64_t *first, uint64_t *last)
{
    if (array->len == 0)
        return;
    size_t size = g_array_get_element_size(array);
    *first = MIN(*first, *(const uint64_t *)array->data);
    *last = MAX(*last, *(const uint64_t *)(array->data + (array->len - 1) * size));
}

/* The recorder's own start and end, if there are any, are widened to hold all that happened. */
static void find_extent(struct loader *loader)
{
    Profile *profile = loader->profile;
    uint64_t first = profile->start_time ? profile->start_time : UINT64_MAX;
    uint64_t last = profile->end_time;
    event_log_widen(loader->events, &first, &last);
    widen(profile->samples, &first, &last);
    widen(profile->allocations, &first, &last);
    profile->start_time = first == UINT64_MAX ? last : first;
    profile->end_time = MAX(last, profile->start_time);
}

static void finish(struct loader *loader)
{
    Profile *profile = loader->profile;
    apply_facts(profile, loader->facts);
    packets_finish(loader->packets);
    for (guint i = 0; i < profile->threads->len; i++) {
        struct thread *thread = PROFILE_AT(profile, threads, thread, i);
        thread->name = name_of(loader->thread_names, thread->tid);
        thread->process_name = name_of(loader->process_names, thread->pid);
    }
    profile_finish_memory(profile, loader->process_names);
    sort_by_time(profile->samples);
    sort_by_time(profile->allocations);
    profile_match_releases(profile);
    find_extent(loader);
    event_log_finish(loader->events);
}

static Profile *load(const char *path, bool wants_events, GError **error)
{
    g_autoptr(FxtFile) file = fxt_file_open(path, error);
    if (!file)
        return NULL;
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) thread_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) process_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) unread_facts = g_string_new(NULL);
    json_auto_t *facts = json_object();
    struct loader loader = {profile,       NULL,         threads, thread_names,
                            process_names, unread_facts, facts,   event_log_new(profile),
                            wants_events};
    loader.packets = packets_new(profile, fxt_file_size(file), find_thread, &loader);

    g_autofree char *warning = read_records(&loader, file, path);
    if (warning) {
        g_free(profile->warning);
        profile->warning = text_printable(warning, -1);
    }
    finish(&loader);
    progress_bar_clear();
    if (json_integer_value(json_object_get(facts, "version")) > RECORDING_VERSION) {
        error_set(error, ENOTSUP, "%s was made by a newer unspool; upgrade to open it", path);
        return NULL;
    }
    return g_steal_pointer(&profile);
}

Profile *profile_load(const char *path, GError **error)
{
    return load(path, true, error);
}

Profile *profile_load_samples(const char *path, GError **error)
{
    return load(path, false, error);
}

Profile *profile_load_descriptor(int fd, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    Profile *profile = profile_load(path, error);
    close(fd);
    return profile;
}
