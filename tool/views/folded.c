/* "root;...;leaf COUNT", which flame graph tools read. */
#include <inttypes.h>

#include "base/progress_bar.h"
#include "views/export.h"
#include "views/totals.h"

static void append_name(GString *line, const char *name)
{
    if (line->len > 0)
        g_string_append_c(line, ';');
    size_t start = line->len;
    g_strdelimit(g_string_append(line, name)->str + start, ";", ':');
}

static char *fold(const Profile *profile, const struct stack_total *row, bool by_thread)
{
    GString *line = g_string_new(NULL);
    if (by_thread) {
        const struct thread *thread = PROFILE_AT(profile, threads, thread, row->thread);
        append_name(line, thread->name);
        g_string_append_printf(line, "-%" PRIu64, thread->tid);
    }
    const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, row->stack);
    for (uint32_t i = 0; i < stack->depth; i++)
        append_name(line, profile_function_of(profile, stack->frames[i])->name);
    return g_string_free(line, FALSE);
}

static gboolean print_line(void *line, void *count, void *out)
{
    return fprintf(out, "%s %zu\n", (const char *)line, GPOINTER_TO_SIZE(count)) < 0;
}

static int compare_lines(const void *one, const void *other, void *unused G_GNUC_UNUSED)
{
    return strcmp(one, other);
}

void export_folded(const Profile *profile, const struct export_options *options, FILE *out)
{
    /* Stacks that differ only in addresses make the same line. */
    g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, NULL);
    g_autoptr(GArray) rows = stack_totals(profile, options->by_thread);
    for (guint i = 0; i < rows->len; i++) {
        progress_bar_show("writing", i, rows->len);
        const struct stack_total *row = &g_array_index(rows, struct stack_total, i);
        char *line = fold(profile, row, options->by_thread);
        size_t before = GPOINTER_TO_SIZE(g_tree_lookup(lines, line));
        g_tree_insert(lines, line, GSIZE_TO_POINTER(before + row->weight));
    }
    progress_bar_clear();
    g_tree_foreach(lines, print_line, out);
}
