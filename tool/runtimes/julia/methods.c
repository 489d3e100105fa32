/*
 * The registry's second map leads from each function to its MethodInstance; since 1.12, by way of a
 * CodeInstance, which also lists what was inlined. Each step checks the type of what it finds.
 */
#include "runtimes/julia/methods.h"

#include "process/read_cache.h"
#include "runtimes/julia/objects.h"
#include "runtimes/julia/registry.h"

enum {
    /* Fields, by number. */
    DEFINITION = 0, /* of a CodeInstance, a MethodInstance or a DebugInfo */
    INSTANCE_TYPES = 1,
    CODE_DEBUG_INFO = 9,
    DEBUG_INFO_EDGES = 2,
    METHOD_NAME = 0,
    METHOD_MODULE = 1,
    METHOD_FILE = 2,
    METHOD_LINE = 3,

    MAX_INLINED = 256,
};

struct method {
    char *name, *file, *scope;
    uint32_t line;
};

struct function {
    struct range range;
    char *scope, *parameters;
    GArray *inlined; /* of struct method; empty unless all are known */
};

struct methods {
    struct module module;
    struct module *object;
    struct process process;
    uint64_t map;
    GMutex lock; /* for `functions`, which the sampling thread adds to */
    GPtrArray *functions;
};

static void clear_method(void *element)
{
    struct method *method = element;
    g_free(method->name);
    g_free(method->file);
    g_free(method->scope);
}

static void free_function(void *element)
{
    struct function *function = element;
    g_free(function->scope);
    g_free(function->parameters);
    g_array_unref(function->inlined);
    g_free(function);
}

/* Base's files have relative paths, and one module each. */
static void add_inlined(const struct process *process, uint64_t instance, GArray *methods)
{
    uint64_t method = julia_field(process, instance, DEFINITION);
    g_autofree char *file = julia_symbol(process, julia_field(process, method, METHOD_FILE));
    if (!file || *file != '/' || !julia_is(process, method, "Method"))
        return;
    struct method found = {julia_symbol(process, julia_field(process, method, METHOD_NAME)),
                           g_steal_pointer(&file),
                           julia_module_name(process, julia_field(process, method, METHOD_MODULE)),
                           julia_field(process, method, METHOD_LINE)};
    g_array_append_val(methods, found);
}

static void read_inlined(const struct process *process, uint64_t code, GArray *methods)
{
    uint64_t queue[MAX_INLINED] = {julia_field(process, code, CODE_DEBUG_INFO)};
    size_t count = julia_is(process, queue[0], "DebugInfo");
    for (size_t next = 0; next < count && count < MAX_INLINED; next++)
        count += julia_elements(process, julia_field(process, queue[next], DEBUG_INFO_EDGES),
                                queue + count, MAX_INLINED - count);
    for (size_t i = 1; i < count && count < MAX_INLINED; i++)
        add_inlined(process, julia_field(process, queue[i], DEFINITION), methods);
}

static struct function *read_function(const struct methods *self, uint64_t address)
{
    CACHE_READS();
    const struct process *process = &self->process;
    struct {
        struct registry_links links;
        uint64_t size, instance;
    } entry;
    if (!PROCESS_READ(process, julia_registry_search(process, self->map, address), &entry) ||
        address - entry.links.address >= entry.size)
        return NULL;
    struct function *function = g_new(struct function, 1);
    *function = (struct function){{entry.links.address, entry.links.address + entry.size},
                                  .inlined = g_array_new(FALSE, FALSE, sizeof(struct method))};
    g_array_set_clear_func(function->inlined, clear_method);
    uint64_t instance = entry.instance;
    if (julia_is(process, instance, "CodeInstance")) {
        read_inlined(process, instance, function->inlined);
        instance = julia_field(process, instance, DEFINITION);
    }
    uint64_t method = julia_field(process, instance, DEFINITION);
    if (julia_is(process, instance, "MethodInstance") && julia_is(process, method, "Method")) {
        function->scope = julia_module_name(process, julia_field(process, method, METHOD_MODULE));
        function->parameters =
            julia_parameters(process, julia_field(process, instance, INSTANCE_TYPES));
    }
    return function;
}

static const struct function *known_function(struct methods *self, uint64_t address)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&self->lock);
    for (guint i = 0; i < self->functions->len; i++)
        if (range_holds(((struct function *)self->functions->pdata[i])->range, address))
            return self->functions->pdata[i];
    return NULL;
}

static bool find_rule(struct module *module, uint64_t address, struct rule *rule)
{
    struct methods *self = (struct methods *)module;
    struct function *function = known_function(self, address) ? NULL : read_function(self, address);
    if (function) {
        g_mutex_lock(&self->lock);
        g_ptr_array_add(self->functions, function);
        g_mutex_unlock(&self->lock);
    }
    return self->object->ops->rule(self->object, address, rule);
}

static bool find_function(struct module *module, uint64_t address, struct range *function)
{
    return module_function(((struct methods *)module)->object, address, function);
}

static char *find_name(struct module *module, uint64_t address)
{
    struct module *object = ((struct methods *)module)->object;
    return object->ops->name(object, address);
}

/* Of the methods with the line's name and file, the last that begins above it. */
static const char *scope_of_inlined(const GArray *methods, const struct source_line *line)
{
    const struct method *best = NULL;
    for (guint i = 0; i < methods->len; i++) {
        const struct method *method = &g_array_index(methods, struct method, i);
        if (method->line <= line->line && (!best || method->line > best->line) &&
            g_strcmp0(method->name, line->function) == 0 &&
            g_strcmp0(method->file, line->file) == 0)
            best = method;
    }
    return best ? best->scope : NULL;
}

static void find_lines(struct module *module, uint64_t address, GArray *lines)
{
    struct methods *self = (struct methods *)module;
    self->object->ops->lines(self->object, address, lines);
    const struct function *function = known_function(self, address);
    for (guint i = 0; function && i < lines->len; i++) {
        struct source_line *line = &g_array_index(lines, struct source_line, i);
        line->scope = g_strdup(i ? scope_of_inlined(function->inlined, line) : function->scope);
        if (i == 0 && !line->parameters)
            line->parameters = g_strdup(function->parameters);
    }
}

static void free_methods(struct module *module)
{
    struct methods *self = (struct methods *)module;
    module_unref(self->object);
    g_ptr_array_unref(self->functions);
    g_mutex_clear(&self->lock);
    g_free(self);
}

struct module *julia_methods_module(struct module *object, const struct process *process,
                                    uint64_t registry)
{
    static const struct module_ops ops = {find_rule, NULL,       find_function,
                                          find_name, find_lines, free_methods};
    struct methods *self = g_new(struct methods, 1);
    *self = (struct methods){.object = object,
                             {process->pid, process->pid},
                             registry + sizeof(struct registry_map),
                             .functions = g_ptr_array_new_with_free_func(free_function)};
    module_init(&self->module, &ops, object->kind, object->path);
    g_mutex_init(&self->lock);
    return &self->module;
}
