#include "record/tally.h"

#include "base/text.h"

enum {
    MAX_NOTICES = 16
};

void tally_init(struct tally *tally)
{
    *tally = (struct tally){.lost = json_object(),
                            .lost_in_file = json_object(),
                            .notices = g_ptr_array_new_with_free_func(g_free)};
}

void tally_clear(struct tally *tally)
{
    json_decref(tally->lost);
    json_decref(tally->lost_in_file);
    g_ptr_array_unref(tally->notices);
}

void tally_notice(struct tally *tally, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *notice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (tally->notices->len < MAX_NOTICES &&
        !g_ptr_array_find_with_equal_func(tally->notices, notice, g_str_equal, NULL))
        g_ptr_array_add(tally->notices, g_steal_pointer(&notice));
}

json_t *tally_notices_json(const struct tally *tally)
{
    json_t *notices = json_array();
    for (guint i = 0; i < tally->notices->len; i++) {
        g_autofree char *line = text_printable(tally->notices->pdata[i], -1);
        json_array_append_new(notices, json_string(line));
    }
    return notices;
}

static void add_count(json_t *counts, const char *reason, uint64_t count)
{
    json_int_t before = json_integer_value(json_object_get(counts, reason));
    json_object_set_new(counts, reason, json_integer(before + (json_int_t)count));
}

void tally_lose(struct tally *tally, const char *reason, uint64_t count)
{
    tally->losses += count;
    add_count(tally->lost, reason, count);
    add_count(tally->lost_in_file, reason, count);
}
