#include "code/module.h"

#include <inttypes.h>

void module_init(struct module *module, const struct module_ops *ops, enum frame_kind kind,
                 const char *path)
{
    *module = (struct module){.ops = ops, .kind = kind, .path = g_strdup(path)};
    g_atomic_ref_count_init(&module->references);
}

static void free_bare(struct module *module)
{
    g_free(module);
}

struct module *module_new_bare(enum frame_kind kind, const char *path)
{
    static const struct module_ops ops = {.free = free_bare};
    struct module *module = g_new(struct module, 1);
    module_init(module, &ops, kind, path);
    return module;
}

struct module *module_ref(struct module *module)
{
    g_atomic_ref_count_inc(&module->references);
    return module;
}

void module_unref(struct module *module)
{
    if (!g_atomic_ref_count_dec(&module->references))
        return;
    g_free(module->path);
    g_clear_pointer(&module->build_id, g_bytes_unref);
    module->ops->free(module);
}

bool module_function(struct module *module, uint64_t address, struct range *function)
{
    return module->ops->function && module->ops->function(module, address, function);
}

char *module_label(struct module *module, uint64_t address)
{
    /* By the function's start where that is known, so that its samples add up. */
    struct range function;
    if (module_function(module, address, &function))
        address = function.start;
    g_autofree char *name = g_path_get_basename(module->path);
    const char *bare = name[0] == '[' ? g_strstrip(g_strdelimit(name, "[]", ' ')) : name;
    return g_strdup_printf("[%s+0x%" PRIx64 "]", bare, address);
}

static void clear_source_line(void *element)
{
    struct source_line *line = element;
    g_free(line->function);
    g_free(line->file);
    g_free(line->scope);
    g_free(line->home);
    g_free(line->parameters);
}

GArray *source_lines_new(void)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct source_line));
    g_array_set_clear_func(lines, clear_source_line);
    return lines;
}
