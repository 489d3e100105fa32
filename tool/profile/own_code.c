#include "profile/own_code.h"

#include <stdlib.h>

#include "base/text.h"

/* Whose code is shown as own. Each takes in those before it. */
enum rank {
    RANK_OWN,
    RANK_PACKAGED_SCRIPT, /* or any code that is not native */
    RANK_STANDARD_SCRIPT,
    RANK_PACKAGED_NATIVE,
    RANK_COUNT
};

enum {
    LEAST_PART = 20 /* a rank is passed over unless it has one in this many of the samples */
};

static const char *module_path(const Profile *profile, const struct function *function)
{
    return PROFILE_AT(profile, modules, profile_module, function->module)->path;
}

static enum rank rank_of(const struct function *function)
{
    bool is_native = function->kind == FRAME_NATIVE;
    if (function->origin == ORIGIN_DEPENDENCY)
        return is_native ? RANK_PACKAGED_NATIVE : RANK_PACKAGED_SCRIPT;
    if (function->origin == ORIGIN_STANDARD && !is_native)
        return RANK_STANDARD_SCRIPT;
    return function->origin == ORIGIN_OWN ? RANK_OWN : RANK_COUNT;
}

/* Where the user's code has lines, that without is what was linked in or generated for it. */
static void demote_those_without_files(Profile *profile)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    struct function *functions = (struct function *)profile->functions->data;
    for (guint i = 0; i < profile->functions->len; i++)
        if (functions[i].file && functions[i].origin == ORIGIN_OWN)
            g_hash_table_add(modules, (void *)module_path(profile, &functions[i]));
    for (guint i = 0; i < profile->functions->len; i++)
        if (!functions[i].file && functions[i].origin == ORIGIN_OWN &&
            g_hash_table_contains(modules, module_path(profile, &functions[i])))
            functions[i].origin = ORIGIN_RUNTIME;
}

static enum rank choose_rank(const Profile *profile)
{
    g_autofree uint8_t *by_stack = g_new(uint8_t, profile->stacks->len);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        by_stack[i] = RANK_COUNT;
        for (uint32_t depth = 0; depth < stack->depth && by_stack[i] != RANK_OWN; depth++)
            by_stack[i] =
                MIN(by_stack[i], rank_of(profile_function_of(profile, stack->frames[depth])));
    }
    uint64_t counts[RANK_COUNT + 1] = {0};
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        uint32_t stack = sample->stack;
        /* A runtime's idle threads, or its start, must not outvote a user's few samples. */
        enum activity activity = PROFILE_AT(profile, stacks, profile_stack, stack)->activity;
        if (by_stack[stack] == RANK_OWN || activity != ACTIVITY_WAIT)
            counts[by_stack[stack]] += profile_count_of(profile, sample);
    }
    uint64_t all = 0;
    for (enum rank rank = RANK_OWN; rank < RANK_COUNT; rank++)
        all += counts[rank];
    enum rank rank = RANK_OWN;
    while (counts[rank] * LEAST_PART < all)
        rank++;
    return rank;
}

static void link_parts(Profile *profile)
{
    struct function *functions = (struct function *)profile->functions->data;
    for (guint i = 0; i < profile->functions->len; i++)
        functions[i].whole = functions[functions[i].container].is_own ? functions[i].container : i;
}

void profile_find_own_code(Profile *profile)
{
    demote_those_without_files(profile);
    enum rank chosen = choose_rank(profile);
    profile->own_stands_in = chosen != RANK_OWN;
    for (guint i = 0; i < profile->functions->len; i++) {
        struct function *function = PROFILE_AT(profile, functions, function, i);
        function->is_own = rank_of(function) <= chosen;
    }
    link_parts(profile);
}

static bool is_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    length -= length > 0 && folder[length - 1] == '/';
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

/* Some runtimes give only a package's path, which may begin in the folder or in one above it. */
static bool has_relative_file(const char *folder, const char *file)
{
    g_autofree char *root = g_strdup(folder);
    for (char *end = root + strlen(root); end; end = strrchr(root, '/')) {
        *end = '\0';
        g_autofree char *candidate = g_strconcat(root, "/", file, NULL);
        if (is_under(candidate, folder) && g_file_test(candidate, G_FILE_TEST_IS_REGULAR))
            return true;
    }
    return false;
}

/* As typed, which serves for another machine's paths; absolute; and without links. */
static GStrv spellings_of(const char *path)
{
    g_autofree char *resolved = realpath(path, NULL);
    GStrv spellings = g_new0(char *, 4);
    spellings[0] = text_printable(path, -1);
    spellings[1] = g_canonicalize_filename(spellings[0], NULL);
    spellings[2] = resolved ? text_printable(resolved, -1) : NULL;
    return spellings;
}

static bool holds(GStrv spellings, const char *path)
{
    if (path && !g_path_is_absolute(path) && has_relative_file(spellings[1], path))
        return true;
    for (GStrv each = spellings; path && *each; each++)
        if (**each && is_under(path, *each))
            return true;
    return false;
}

static bool mark_code_under(Profile *profile, const char *path)
{
    g_auto(GStrv) spellings = spellings_of(path);
    bool has_any = false;
    for (guint i = 0; i < profile->functions->len; i++) {
        struct function *function = PROFILE_AT(profile, functions, function, i);
        /* What a library inlines from the standard headers does not become the user's with it. */
        bool goes_with_module = function->origin <= ORIGIN_DEPENDENCY || !function->file ||
                                !g_path_is_absolute(function->file);
        if (function->kind != FRAME_MARKER &&
            (holds(spellings, function->file) ||
             (goes_with_module && holds(spellings, module_path(profile, function)))))
            has_any = function->is_own = true;
    }
    return has_any;
}

void profile_choose_own_code(Profile *profile, char **paths, GPtrArray *remarks)
{
    profile->own_stands_in = false;
    for (guint i = 0; i < profile->functions->len; i++)
        PROFILE_AT(profile, functions, function, i)->is_own = false;
    for (; *paths; paths++)
        if (!mark_code_under(profile, *paths))
            g_ptr_array_add(remarks, g_strdup_printf("no code is under '%s'; `unspool report "
                                                     "--json` lists the files and modules",
                                                     *paths));
    link_parts(profile);
}
