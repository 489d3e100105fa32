#include "runtimes/v8/module.h"

#include "runtimes/v8/names.h"

struct call {
    struct v8_function function;
    uint64_t position;
};

struct v8_module {
    struct module module;
    GArray *calls;
};

static const struct call *call_at(const struct module *module, uint64_t position)
{
    const GArray *calls = ((const struct v8_module *)module)->calls;
    uint32_t number = v8_call_of(position);
    return &g_array_index(calls, struct call, number < calls->len ? number : 0);
}

static char *name_of(const struct v8_function *function)
{
    return *function->name || !function->script
               ? g_strdup(function->name)
               : v8_anonymous_name(function->script->file,
                                   v8_script_line(function->script, function->start));
}

static char *find_name(struct module *module, uint64_t position G_GNUC_UNUSED)
{
    return name_of(&call_at(module, V8_NO_POSITION)->function);
}

static void find_lines(struct module *module, uint64_t position, GArray *lines)
{
    for (guint place = lines->len;;) {
        const struct call *call = call_at(module, position);
        struct v8_script *script = call->function.script;
        uint32_t offset = v8_position_in(0, position) >> 1; /* counted from 1 */
        struct source_line line = {name_of(&call->function), script ? g_strdup(script->file) : NULL,
                                   script && offset ? v8_script_line(script, offset - 1) : 0};
        /* Closures and the methods of different classes often share a name and a file. */
        if (script && *call->function.name)
            line.home = g_strdup_printf("%s:%u", script->file,
                                        v8_script_line(script, call->function.start));
        g_array_insert_val(lines, place, line);
        if (call == call_at(module, V8_NO_POSITION))
            return;
        position = call->position;
    }
}

static void free_module(struct module *module)
{
    g_array_unref(((struct v8_module *)module)->calls);
    g_free(module);
}

static void clear_call(void *call)
{
    v8_function_clear(&((struct call *)call)->function);
}

struct module *v8_module_new(struct v8_function function, enum frame_tier tier)
{
    static const struct module_ops ops = {
        .name = find_name, .lines = find_lines, .free = free_module};
    struct v8_module *self = g_new(struct v8_module, 1);
    module_init(&self->module, &ops, tier == TIER_INTERPRETED ? FRAME_INTERPRETED : FRAME_JIT,
                JIT_PATH);
    self->module.tier = tier;
    self->calls = g_array_new(FALSE, FALSE, sizeof(struct call));
    g_array_set_clear_func(self->calls, clear_call);
    g_array_append_val(self->calls, ((struct call){function}));
    return &self->module;
}

bool v8_module_add_call(struct module *module, struct v8_function function, uint64_t position)
{
    GArray *calls = ((struct v8_module *)module)->calls;
    if (v8_call_of(position) >= calls->len || calls->len > V8_MAX_CALLS) {
        v8_function_clear(&function);
        return false;
    }
    g_array_append_val(calls, ((struct call){function, position}));
    return true;
}

uint32_t v8_module_call_count(const struct module *module)
{
    return ((const struct v8_module *)module)->calls->len;
}

/* A call's number is higher than its caller's. */
uint64_t v8_module_common_position(const struct module *module, uint64_t one, uint64_t other)
{
    for (const struct call *ours, *theirs;
         (ours = call_at(module, one)) != (theirs = call_at(module, other));) {
        if (ours > theirs)
            one = ours->position;
        else
            other = theirs->position;
    }
    return one;
}
