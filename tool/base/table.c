#include "base/table.h"

static const char *const *row_at(const void *table, size_t row_size, size_t index)
{
    return (const void *)((const char *)table + index * row_size);
}

const void *table_find(const void *table, size_t count, size_t row_size, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (g_ascii_strcasecmp(*row_at(table, row_size, i), name) == 0)
            return row_at(table, row_size, i);
    return NULL;
}

char *table_names(const void *table, size_t count, size_t row_size)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(names, "%s%s", i ? "|" : "", *row_at(table, row_size, i));
    return g_string_free(names, FALSE);
}
