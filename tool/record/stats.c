#include "record/stats.h"

#include "base/text.h"

enum {
    MAX_NOTICES = 16
};

void stats_init(struct stats *stats)
{
    *stats = (struct stats){.lost = json_object(),
                            .lost_in_file = json_object(),
                            .notices = g_ptr_array_new_with_free_func(g_free)};
}

void stats_clear(struct stats *stats)
{
    json_decref(stats->lost);
    json_decref(stats->lost_in_file);
    g_ptr_array_unref(stats->notices);
}

void stats_notice(struct stats *stats, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *notice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (stats->notices->len < MAX_NOTICES &&
        !g_ptr_array_find_with_equal_func(stats->notices, notice, g_str_equal, NULL))
        g_ptr_array_add(stats->notices, g_steal_pointer(&notice));
}

json_t *stats_notices_json(const struct stats *stats)
{
    json_t *notices = json_array();
    for (guint i = 0; i < stats->notices->len; i++) {
        g_autofree char *line = text_printable(stats->notices->pdata[i], -1);
        json_array_append_new(notices, json_string(line));
    }
    return notices;
}

static void add_count(json_t *counts, const char *reason, uint64_t count)
{
    json_int_t before = json_integer_value(json_object_get(counts, reason));
    json_object_set_new(counts, reason, json_integer(before + (json_int_t)count));
}

void stats_lose(struct stats *stats, const char *reason, uint64_t count)
{
    stats->losses += count;
    add_count(stats->lost, reason, count);
    add_count(stats->lost_in_file, reason, count);
}
