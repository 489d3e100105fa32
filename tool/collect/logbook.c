#include "collect/logbook.h"

#include "base/clock.h"

enum {
    MAX_WARNINGS = 256
};

void logbook_init(struct logbook *logbook)
{
    *logbook = (struct logbook){NULL, g_async_queue_new_full(g_free),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void logbook_clear(struct logbook *logbook)
{
    g_async_queue_unref(logbook->entries);
    g_hash_table_unref(logbook->warnings);
}

static void add_entry(struct logbook *logbook, const char *text, uint64_t lost)
{
    size_t size = strlen(text) + 1;
    struct log_entry *entry = g_malloc(sizeof *entry + size);
    entry->lost = lost;
    memcpy(entry->text, text, size);
    g_async_queue_push(logbook->entries, entry);
}

void logbook_lose(struct logbook *logbook, const char *reason, uint64_t count)
{
    if (count > 0)
        add_entry(logbook, reason, count);
}

void logbook_warn(struct logbook *logbook, pid_t pid, const char *format, ...)
{
    if (g_hash_table_size(logbook->warnings) == MAX_WARNINGS)
        return;
    va_list args;
    va_start(args, format);
    char *line = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_hash_table_add(logbook->warnings, line))
        return;
    add_entry(logbook, line, 0);
    usp_fxt_write(outlet_writer(logbook->outlet),
                  &(usp_fxt_record){USP_FXT_LOG, .time = clock_now(), .pid = pid, .tid = pid,
                                    .data = usp_fxt_text(line)});
}

struct log_entry *logbook_next(struct logbook *logbook)
{
    return g_async_queue_try_pop(logbook->entries);
}
