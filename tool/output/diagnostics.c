#include "output/diagnostics.h"

#include "base/clock.h"

enum {
    MAX_WARNINGS = 256
};

void diagnostics_init(struct diagnostics *diagnostics)
{
    *diagnostics =
        (struct diagnostics){NULL, g_async_queue_new_full(g_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void diagnostics_clear(struct diagnostics *diagnostics)
{
    g_async_queue_unref(diagnostics->entries);
    g_hash_table_unref(diagnostics->warnings);
}

static void add_entry(struct diagnostics *diagnostics, const char *text, enum loss_type type,
                      uint64_t lost)
{
    size_t size = strlen(text) + 1;
    struct log_entry *entry = g_malloc(sizeof *entry + size);
    entry->type = type;
    entry->lost = lost;
    memcpy(entry->text, text, size);
    g_async_queue_push(diagnostics->entries, entry);
}

void diagnostics_lose(struct diagnostics *diagnostics, enum loss_type type, uint64_t count)
{
    if (count > 0)
        add_entry(diagnostics, "", type, count);
}

void diagnostics_warn(struct diagnostics *diagnostics, pid_t pid, const char *format, ...)
{
    if (g_hash_table_size(diagnostics->warnings) == MAX_WARNINGS)
        return;
    va_list args;
    va_start(args, format);
    char *line = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_hash_table_add(diagnostics->warnings, line))
        return;
    add_entry(diagnostics, line, 0, 0);
    usp_fxt_write(shared_writer_writer(diagnostics->shared_writer),
                  &(usp_fxt_record){USP_FXT_LOG, .time = clock_now(), .pid = pid, .tid = pid,
                                    .data = usp_fxt_text(line)});
}

struct log_entry *diagnostics_next(struct diagnostics *diagnostics)
{
    return g_async_queue_try_pop(diagnostics->entries);
}
