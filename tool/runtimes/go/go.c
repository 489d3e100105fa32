/* Go. Its own table has the names, lines and frame sizes of its functions, even if it is stripped.
 */
#include "runtimes/go/goroutines.h"
#include "runtimes/go/rules.h"
#include "runtimes/runtime.h"

struct go_module {
    struct module module;
    struct go_table *table;
    struct go_rules *rules;
};

static bool find(struct module *module, uint64_t address, struct go_function *function)
{
    return go_table_function(((struct go_module *)module)->table, address, function);
}

static bool find_rule(struct module *module, uint64_t address, struct rule *rule)
{
    return go_rules_find(((struct go_module *)module)->rules, address, rule);
}

static bool find_function(struct module *module, uint64_t address, struct range *range)
{
    struct go_function function;
    if (!find(module, address, &function))
        return false;
    *range = function.range;
    return true;
}

static char *find_name(struct module *module, uint64_t address)
{
    struct go_function function;
    return find(module, address, &function) ? g_strdup(function.name) : NULL;
}

static void find_lines(struct module *module, uint64_t address, GArray *lines)
{
    struct go_function function;
    if (find(module, address, &function))
        go_table_lines(((struct go_module *)module)->table, &function, address, lines);
}

static void free_module(struct module *module)
{
    struct go_module *self = (struct go_module *)module;
    go_rules_free(self->rules);
    go_table_free(self->table);
    g_free(self);
}

static struct module *open_tables(const struct elf_image *image, struct module *file)
{
    static const struct module_ops ops = {find_rule, NULL,       find_function,
                                          find_name, find_lines, free_module};
    struct go_table *table = go_table_open(image);
    if (!table)
        return NULL;
    struct go_module *self = g_new(struct go_module, 1);
    *self = (struct go_module){.table = table, go_rules_new(table, file)};
    module_init(&self->module, &ops, FRAME_NATIVE, file->path);
    return &self->module;
}

extern const struct source_type go_heap_source;
extern const struct terms go_terms;

const struct runtime go_runtime = {"Go", .source = &goroutine_source,
                                   .heap_source = &go_heap_source, .open_tables = open_tables,
                                   .terms = &go_terms};
