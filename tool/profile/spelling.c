#include "profile/spelling.h"

#include "runtimes/runtime.h"

enum {
    MAX_LEVEL = 12 /* at which a number has to do */
};

static const char *last_parts(const char *path, unsigned count)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --count > 0))
        start--;
    return start;
}

static char *scope_of_file(const char *file)
{
    char *scope = NULL;
    FOR_EACH_RUNTIME (runtime)
        if (file && !scope && runtime->terms && runtime->terms->scope_of)
            scope = runtime->terms->scope_of(file);
    return scope;
}

/* Level 1 adds the scope or else the file, and each further one a part of the path. */
static char *spell(const Profile *profile, uint32_t index, const struct function_identity *identity,
                   unsigned level)
{
    const struct function *function = PROFILE_AT(profile, functions, function, index);
    const char *name = function->bare_name, *scope = identity->scope;
    if (function->kind == FRAME_MARKER ||
        (g_str_equal(name, ENTRY_STUB) && !identity->home && !scope))
        return g_strdup(name);
    g_autofree char *implied = level == 1 && !scope ? scope_of_file(identity->home) : NULL;
    if (level == 1 && (scope || implied))
        return g_strconcat(scope ?: implied, ".", name, NULL);

    const char *path =
        identity->home ?: PROFILE_AT(profile, modules, profile_module, function->module)->path;
    g_autofree char *place = g_strdup(last_parts(path, scope ? level - 1 : level));
    if (!identity->home && *place == '[')
        g_strstrip(g_strdelimit(place, "[]", ' '));
    g_autofree char *number = level == MAX_LEVEL ? g_strdup_printf("#%u", index) : g_strdup("");
    return g_strconcat(place, number, ":", scope ?: "", scope ? "." : "", name, NULL);
}

static const char *spelled(Profile *profile, uint32_t index,
                           const struct function_identity *identities, unsigned level)
{
    g_autofree char *name = spell(profile, index, &identities[index], level);
    return profile_string(profile, name, strlen(name));
}

/* False if there were no namesakes. */
static bool qualify_namesakes(Profile *profile, const struct function_identity *identities,
                              uint8_t *levels)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    struct function *functions = (struct function *)profile->functions->data;
    for (guint i = 0; i < profile->functions->len; i++)
        if (identities[i].is_sampled && !g_hash_table_add(seen, (void *)functions[i].name))
            g_hash_table_add(shared, (void *)functions[i].name);
    for (guint i = 0; i < profile->functions->len; i++)
        if (identities[i].is_sampled && g_hash_table_contains(shared, functions[i].name))
            functions[i].name = functions[i].qualified_name =
                spelled(profile, i, identities, ++levels[i]);
    return g_hash_table_size(shared) > 0;
}

void profile_spell_functions(Profile *profile, const struct function_identity *identities)
{
    g_autofree uint8_t *levels = g_new0(uint8_t, profile->functions->len);
    for (guint i = 0; i < profile->functions->len; i++)
        PROFILE_AT(profile, functions, function, i)->qualified_name =
            spelled(profile, i, identities, 1);
    for (unsigned level = 1; level <= MAX_LEVEL && qualify_namesakes(profile, identities, levels);)
        level++;
}
