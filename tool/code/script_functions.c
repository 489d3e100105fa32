#include "code/script_functions.h"

struct function {
    struct module module;
    char *name;
};

static char *function_name(struct module *module, uint64_t line G_GNUC_UNUSED)
{
    return g_strdup(((struct function *)module)->name);
}

static void function_line(struct module *module, uint64_t line, GArray *lines)
{
    g_array_append_val(lines, ((struct source_line){.file = g_strdup(module->path), .line = line}));
}

static void free_function(struct module *module)
{
    g_free(((struct function *)module)->name);
    g_free(module);
}

static guint hash_function(const void *key)
{
    const struct function *function = key;
    return g_str_hash(function->name) ^ g_str_hash(function->module.path);
}

static gboolean functions_equal(const void *left, const void *right)
{
    const struct function *one = left, *other = right;
    return one->module.kind == other->module.kind && g_str_equal(one->name, other->name) &&
           g_str_equal(one->module.path, other->module.path);
}

GHashTable *script_functions_new(void)
{
    return g_hash_table_new_full(hash_function, functions_equal, (GDestroyNotify)module_unref,
                                 NULL);
}

struct module *script_function(GHashTable *functions, enum frame_kind kind, const char *name,
                               const char *file)
{
    static const struct module_ops ops = {
        .name = function_name, .lines = function_line, .free = free_function};
    struct function wanted = {{.kind = kind, .path = (char *)file}, (char *)name};
    struct function *function = g_hash_table_lookup(functions, &wanted);
    if (!function) {
        function = g_new(struct function, 1);
        module_init(&function->module, &ops, kind, file);
        function->name = g_strdup(name);
        g_hash_table_add(functions, function);
    }
    return &function->module;
}
