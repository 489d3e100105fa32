#include "runtimes/postgresql/postgresql.h"

#include <stdbool.h>
#include <string.h>

/* A server before version 11, or another program of that name, would refuse the setting. */
static bool knows_setting(const char *word)
{
    g_autofree char *name = g_path_get_basename(word);
    g_autofree char *path = g_str_equal(name, "postgres") || g_str_equal(name, "postmaster")
                                ? g_find_program_in_path(word)
                                : NULL;
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    return file && g_mapped_file_get_length(file) > 0 &&
           memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                  POSTGRESQL_SETTING, strcspn(POSTGRESQL_SETTING, "="));
}

/* After a wrapper, "postgres" is more often a user or a database, so the next word decides. */
static bool starts_server(char **word, bool is_first)
{
    static const char *const openings[] = {"--single", "-D", "-c", "-p", "-k", "-h", NULL};
    if (!word[1])
        return is_first && knows_setting(*word);
    return (is_first || strchr(*word, '/')) &&
           (g_strv_contains(openings, word[1]) || g_str_has_prefix(word[1], "--config")) &&
           knows_setting(*word);
}

GStrv postgresql_set_up(char **command)
{
    char **server = command;
    while (*server && !starts_server(server, server == command))
        server++;
    if (!*server)
        return NULL;
    /* Before the user's own options, which then override it. */
    char **rest = server + 1 + (g_strcmp0(server[1], "--single") == 0);
    g_autoptr(GStrvBuilder) changed = g_strv_builder_new();
    for (char **word = command; word < rest; word++)
        g_strv_builder_add(changed, *word);
    g_strv_builder_add_many(changed, "-c", POSTGRESQL_SETTING, NULL);
    g_strv_builder_addv(changed, (const char **)rest);
    return g_strv_builder_end(changed);
}
