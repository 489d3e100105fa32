#include "profile/choose.h"

#include "base/text.h"

static bool choose_matches(GHashTable *names, const char *pattern, bool exactly, GHashTable *chosen)
{
    g_autoptr(GPatternSpec) wildcards = g_pattern_spec_new(pattern);
    bool found = false;
    GHashTableIter all;
    g_hash_table_iter_init(&all, names);
    for (void *name; g_hash_table_iter_next(&all, &name, NULL);)
        if (exactly ? g_str_equal(pattern, name) : g_pattern_spec_match_string(wildcards, name)) {
            g_hash_table_add(chosen, name);
            found = true;
        }
    return found;
}

GHashTable *choose_names(GHashTable *names, char **patterns, const char *kind, GPtrArray *remarks)
{
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    for (; *patterns; patterns++) {
        g_autofree char *pattern = text_printable(*patterns, -1);
        if (choose_matches(names, pattern, true, chosen) ||
            choose_matches(names, pattern, false, chosen))
            continue;
        g_autofree char *wider = g_strconcat("*", pattern, "*", NULL);
        g_autoptr(GHashTable) near = g_hash_table_new(NULL, NULL);
        g_ptr_array_add(
            remarks, choose_matches(names, wider, false, near)
                         ? g_strdup_printf("no %s matches '%s'; try '%s'", kind, pattern, wider)
                         : g_strdup_printf("no %s matches '%s'; `unspool report --json` lists them",
                                           kind, pattern));
    }
    return chosen;
}

GHashTable *choose_functions(const Profile *profile, char **patterns, GPtrArray *remarks)
{
    const struct function *functions = (const struct function *)profile->functions->data;
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->functions->len; i++)
        g_hash_table_add(names, (void *)functions[i].bare_name);
    /* A pattern such as *.c* is not meant for every function of those files. */
    g_autoptr(GHashTable) typed = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **pattern = patterns; *pattern; pattern++)
        g_hash_table_add(typed, *pattern);
    for (guint i = 0; i < profile->functions->len; i++) {
        g_hash_table_add(names, (void *)functions[i].name);
        if (g_hash_table_contains(typed, functions[i].qualified_name))
            g_hash_table_add(names, (void *)functions[i].qualified_name);
    }
    g_autoptr(GHashTable) spellings = choose_names(names, patterns, "function", remarks);
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->functions->len; i++)
        if (g_hash_table_contains(spellings, functions[i].bare_name) ||
            g_hash_table_contains(spellings, functions[i].qualified_name))
            g_hash_table_add(chosen, (void *)functions[i].name);
    return chosen;
}
