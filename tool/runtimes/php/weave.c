#include "runtimes/php/weave.h"

#include "runtimes/php/frames.h"
#include "runtimes/php/oplines.h"

enum {
    LARGEST_HANDLER = 1 << 16,
    MAX_SEARCHED = 256, /* native frames between an internal function's and its caller's */
};

static const struct php_activation *activation_at(const struct php_weaving *self, guint index)
{
    return &g_array_index(self->activations, struct php_activation, index);
}

static bool is_in_function(struct walked_frame native, uint64_t entry)
{
    const struct code_site *site = (const struct code_site *)native.site;
    struct range function;
    return site->named && key_address(site->site.key) - entry < LARGEST_HANDLER &&
           module_function(site->module, site->address, &function) &&
           function.start + site->named->bias == entry;
}

/* The native frames from `*end` outwards are done. Takes those down to `index` too. */
static void take_native(const struct php_weaving *self, const struct walk *walk, size_t *end,
                        size_t index)
{
    while (*end > index)
        g_array_append_val(self->woven, walk->frames[--*end]);
}

static void add_frame(const struct php_weaving *self, const struct walk *walk, size_t end,
                      struct module *function, uint32_t line)
{
    uint64_t sp = walk->frames[MIN(end, walk->depth - 1)].sp;
    g_array_append_val(self->woven,
                       ((struct walked_frame){source_frame(self->source, function, line), sp}));
}

/* Goes on to just past the outermost native frame in these pieces, if one is from `start` on. */
static void pass_caller(const struct php_weaving *self, const struct walk *walk, GArray *pieces,
                        size_t start, size_t *end)
{
    for (size_t i = *end; i-- > start && *end - i < MAX_SEARCHED;) {
        if (php_engine_holds(self->engine, pieces, walk->frames[i])) {
            take_native(self, walk, end, i);
            return;
        }
    }
}

/*
 * An internal function takes the place of its handler, among the native frames from `start` to
 * `*end`. One that has jumped to another function has none, and goes right after what called it.
 * Returns whether it is to be shown.
 */
static bool make_room(const struct php_weaving *self, const struct walk *walk,
                      const struct php_frame *frame, size_t start, size_t *end)
{
    for (size_t i = *end; i-- > start && *end - i < MAX_SEARCHED;) {
        if (is_in_function(walk->frames[i], frame->function->handler)) {
            take_native(self, walk, end, i + 1);
            *end = i;
            return true;
        }
    }
    if (frame->home == HOME_DOUBTFUL)
        return false;
    if (frame->is_top)
        pass_caller(self, walk, self->engine->calling, start, end);
    return true;
}

/* The rare paths of a function that has saved the register look like a handler's first steps. */
static bool is_handler(const struct php_weaving *self, struct walked_frame native)
{
    const struct code_site *site = (const struct code_site *)native.site;
    struct range function;
    return site->module->kind == FRAME_NATIVE && site->site.rule.kind == RULE_OFFSET &&
           !(site->site.rule.saved_mask & REGISTER_BIT(self->engine->loop.opline_register)) &&
           module_function(site->module, site->address, &function) &&
           php_takes_opline(site->module, function.start);
}

/* The JIT's code has it nowhere, unless it has called something that needs it. */
static uint64_t compiled_opline(const struct php_weaving *self, const struct walk *walk,
                                const struct php_frame *frame)
{
    const struct php_activation *activation = activation_at(self, 0);
    site_key key = walk->frames[activation->index].site->key;
    if (activation->index == 0 || !key_is_return(key) || activation->frame != frame->address)
        return 0;
    if (is_handler(self, walk->frames[activation->index - 1]))
        return activation->opline;
    return php_jit_saves_opline(source_process(self->source), key_pc(key)) ? frame->opline : 0;
}

/*
 * A frame saves its opline before it calls anything that PHP could see. Until then the hybrid loop
 * has it in a register.
 */
static uint64_t running_opline(const struct php_weaving *self, const struct walk *walk,
                               const struct php_frame *frame)
{
    const struct php_activation *activation = activation_at(self, 0);
    if (!self->engine->loop.is_hybrid)
        return 0;
    if (activation->is_compiled)
        return compiled_opline(self, walk, frame);
    return activation->frame == frame->address ? activation->opline : frame->opline;
}

static guint find_leaf(const GArray *frames)
{
    guint leaf = 0;
    while (leaf < frames->len && g_array_index(frames, struct php_frame, leaf).home == HOME_HIDDEN)
        leaf++;
    return leaf;
}

void php_weave(const struct php_weaving *self, const struct walk *walk, size_t depth)
{
    g_array_set_size(self->woven, 0);
    size_t end = depth;
    guint leaf = find_leaf(self->frames), inner = self->activations->len; /* those not yet passed */
    for (guint i = self->frames->len; i-- > leaf;) {
        const struct php_frame *frame = &g_array_index(self->frames, struct php_frame, i);
        struct php_function *function = frame->function;
        if (frame->home == HOME_HIDDEN || !function->name)
            continue;
        while (inner > 0 && activation_at(self, inner - 1)->index >= end)
            inner--;
        size_t start = inner ? activation_at(self, inner - 1)->index + 1 : 0;
        if (function->is_internal) {
            if (make_room(self, walk, frame, start, &end))
                add_frame(self, walk, end, php_function_module(self->functions, function, false),
                          0);
            continue;
        }
        if (frame->home >= 0 && activation_at(self, frame->home)->index < end) {
            take_native(self, walk, &end, activation_at(self, frame->home)->index + 1);
            end--;
        } else if (frame->home == HOME_NONE && frame->is_generator && frame->is_top) {
            pass_caller(self, walk, self->engine->resuming, start, &end);
        }
        bool is_leaf = i == leaf && frame->home == 0;
        bool is_compiled = is_leaf && activation_at(self, 0)->is_compiled;
        uint64_t opline = is_leaf ? running_opline(self, walk, frame) : frame->opline;
        add_frame(self, walk, end, php_function_module(self->functions, function, is_compiled),
                  php_function_line(self->functions, function, opline));
    }
    take_native(self, walk, &end, 0);
}
