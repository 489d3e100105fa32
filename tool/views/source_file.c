#include "views/source_file.h"

#include <sys/stat.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#include "runtimes/runtime.h"

enum {
    MAX_SIZE = 64 << 20
};

/* A recording may name anything: a device, a pipe, or a file of /proc, which has no size. */
static bool is_source(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0 &&
           file.st_size < MAX_SIZE;
}

/* The longest end of the path that is in the folder. A bare name counts only if `loosely`. */
static char *find_below(const char *folder, const char *path, bool loosely)
{
    for (const char *end = path; end; end = strchr(end + 1, '/')) {
        g_autofree char *candidate = g_build_filename(folder, end, NULL);
        if ((loosely || end == path || strchr(end + 1, '/')) && is_source(candidate))
            return g_steal_pointer(&candidate);
    }
    return NULL;
}

/* Runtimes name their own sources by a bare name, or by a path on the machine that built them. */
static char *find_beside(const char *module, const char *recorded)
{
    g_autofree char *folder = g_path_get_dirname(module);
    g_autofree char *prefix = g_path_get_dirname(folder);
    char *found = NULL;
    FOR_EACH_RUNTIME (runtime) {
        g_autofree char *home = g_build_filename(prefix, runtime->shipped_sources, NULL);
        if (found || !runtime->shipped_sources || !g_file_test(home, G_FILE_TEST_IS_DIR))
            continue;
        found = find_below(home, recorded, false);
        found = found ? found : find_below(prefix, recorded, false);
    }
    return found;
}

static char *find_in_project(const char *recorded)
{
    FOR_EACH_RUNTIME (runtime) {
        for (const char *const *folder = runtime->project_sources; folder && *folder; folder++) {
            g_autofree char *candidate = g_build_filename(*folder, recorded, NULL);
            if (is_source(candidate))
                return g_steal_pointer(&candidate);
        }
    }
    return NULL;
}

/* The working folder comes last: a sort.jl there is not the one that Base means. */
char *source_file_find(const Profile *profile, const char *recorded, char **folders)
{
    char *found = NULL;
    if (!*recorded)
        return NULL;
    for (; !found && folders && *folders; folders++)
        found = find_below(*folders, recorded, true);
    if (!found && g_path_is_absolute(recorded) && is_source(recorded))
        return g_strdup(recorded);
    for (guint i = 0; !found && i < profile->modules->len; i++)
        found = find_beside(PROFILE_AT(profile, modules, profile_module, i)->path, recorded);
    return found ?: is_source(recorded) ? g_strdup(recorded) : find_in_project(recorded);
}

GPtrArray *source_file_read(const char *path)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    size_t start = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_auto(GStrv) raw = g_strsplit_set(text + start, "\n", -1);
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (char **each = raw; *each && (**each || each[1]); each++) {
        g_autoptr(GString) line = g_string_new(g_strchomp(*each));
        g_string_replace(line, "\t", "    ", 0);
        g_ptr_array_add(lines, text_printable(line->str, -1));
    }
    return lines;
}
