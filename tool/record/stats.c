#include "record/stats.h"

#include "base/text.h"

enum {
    MAX_NOTICES = 16
};

void stats_init(struct stats *stats)
{
    *stats = (struct stats){.notices = g_ptr_array_new_with_free_func(g_free)};
}

void stats_clear(struct stats *stats)
{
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

void stats_lose(struct stats *stats, enum loss_type type, uint64_t count)
{
    stats->has_new_losses |= count > 0;
    stats->lost[type] += count;
    stats->lost_in_file[type] += count;
}

json_t *stats_take_losses(struct stats *stats)
{
    json_t *losses = json_object();
    for (enum loss_type type = 0; type < LOSS_TYPE_COUNT; type++)
        if (stats->lost_in_file[type])
            json_object_set_new(losses, loss_reason(type),
                                json_integer((json_int_t)stats->lost_in_file[type]));
    stats->has_new_losses = false;
    return losses;
}
