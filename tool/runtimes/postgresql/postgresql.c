/* PostgreSQL names its JIT code only if told to, which the environment cannot do. */
#include "code/source.h"
#include "jit/registered_frames.h"
#include "runtimes/runtime.h"

#define POSTGRESQL_SETTING "jit_debugging_support=on"

struct postgresql {
    struct source source;
    unsigned nameless_samples;
    struct module *nameless; /* stands for all of its code that has tables alone */
};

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

static GStrv add_option(char **command)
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

/* PostgreSQL numbers its functions anew for each query, so "evalexpr_74_3" would never add up. */
static void drop_postgresql_numbers(char *name, bool is_generated)
{
    if (!is_generated ||
        (!g_str_has_prefix(name, "evalexpr_") && !g_str_has_prefix(name, "deform_")))
        return;
    char *numbers = strchr(name, '_');
    if (g_regex_match_simple("^_\\d+_\\d+$", numbers, G_REGEX_RAW, 0))
        *numbers = '\0';
}

static char *name_nameless(struct module *module G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return g_strdup("PostgreSQL JIT code");
}

static void free_nameless(struct module *module)
{
    g_free(module);
}

static void name_frames(struct source *source, const struct snapshot *snapshot G_GNUC_UNUSED,
                        struct walk *walk)
{
    if (walk_needs_names(walk, &((struct postgresql *)source)->nameless_samples))
        source_notice(
            source,
            "PostgreSQL names the functions of its JIT only if the server, or a superuser's "
            "connection, starts with -c " POSTGRESQL_SETTING);
    for (size_t i = 0; i < walk->depth; i++)
        if (((const struct code_site *)walk->frames[i].site)->module->is_table_alone)
            walk->frames[i].site = source_frame(source, ((struct postgresql *)source)->nameless, 0);
}

static bool open_provider(struct source *source)
{
    static const struct module_ops ops = {.name = name_nameless, .free = free_nameless};
    struct postgresql *self = (struct postgresql *)source;
    if (!g_str_has_suffix(source->library->module->path, "/llvmjit.so"))
        return false;
    self->nameless = g_new(struct module, 1);
    module_init(self->nameless, &ops, FRAME_JIT, JIT_PATH);
    return true;
}

static void close_provider(struct source *source)
{
    module_unref(((struct postgresql *)source)->nameless);
}

static const struct source_type postgresql_source = {
    .size = sizeof(struct postgresql),
    .rank = RANK_OWN_FRAMES,
    .open = open_provider,
    .close = close_provider,
    .weave = name_frames,
};

const struct runtime postgresql_runtime = {
    .name = "PostgreSQL",
    .source = &postgresql_source,
    .tidy_symbol = drop_postgresql_numbers,
    .add_option = add_option,
    .option = "-c " POSTGRESQL_SETTING,
};
