/* "root;...;leaf COUNT", which flame graph tools read. */
#include <inttypes.h>

#include "views/export.h"

static void append_name(GString *line, const char *name)
{
    if (line->len > 0)
        g_string_append_c(line, ';');
    size_t start = line->len;
    g_strdelimit(g_string_append(line, name)->str + start, ";", ':');
}

/* The key holds a stack's index, and in its high half a thread's index plus one, or 0. */
static char *fold(const Profile *profile, uint64_t key)
{
    GString *line = g_string_new(NULL);
    if (key >> 32) {
        const struct thread *thread = PROFILE_AT(profile, threads, thread, (key >> 32) - 1);
        append_name(line, thread->name);
        g_string_append_printf(line, "-%" PRIu64, thread->tid);
    }
    const struct stack *stack = PROFILE_AT(profile, stacks, stack, (uint32_t)key);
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
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct sample *sample = PROFILE_AT(profile, samples, sample, i);
        void *key = GSIZE_TO_POINTER(
            (options->by_thread ? (uint64_t)(sample->thread + 1) << 32 : 0) | sample->stack);
        g_hash_table_insert(
            counts, key, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)) + 1));
    }

    /* Stacks that differ only in addresses make the same line. */
    g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, NULL);
    GHashTableIter stacks;
    g_hash_table_iter_init(&stacks, counts);
    for (void *key, *count; g_hash_table_iter_next(&stacks, &key, &count);) {
        char *line = fold(profile, GPOINTER_TO_SIZE(key));
        g_tree_insert(lines, line,
                      GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_tree_lookup(lines, line)) +
                                       GPOINTER_TO_SIZE(count)));
    }
    g_tree_foreach(lines, print_line, out);
}
