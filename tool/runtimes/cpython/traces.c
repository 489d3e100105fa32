#include "runtimes/cpython/traces.h"

#include "unwind/infer.h"

enum {
    MAX_JIT_FRAMES = 2
};

static bool is_nameless(const struct code_site *site)
{
    return site->module->kind == FRAME_JIT && !site->module->ops->name;
}

size_t traces_begin(const struct walk *walk, size_t index)
{
    size_t first = index;
    while (first > 0 && index - first < MAX_JIT_FRAMES &&
           is_nameless((const struct code_site *)walk->frames[first - 1].site))
        first--;
    return first;
}

bool traces_guess_rule(struct code_site *site, const struct code_reader *reader)
{
    uint64_t pc = key_pc(site->site.key);
    bool is_caller = key_is_return(site->site.key);
    struct rule rule = {0};
    if (site->named->lifetime != LIFETIME_UNANNOUNCED ||
        infer_from_return(reader, pc, is_caller, &(struct rule){0}, &(struct range){0}) ||
        !infer_from_tail_call(reader, pc, is_caller, &rule))
        return false;
    site->site.rule = rule;
    return true;
}

static bool leads_to_loop(const struct walk *walk, size_t index, const GArray *activations)
{
    for (guint i = 0; i < activations->len; i++) {
        size_t loop = g_array_index(activations, struct activation, i).index;
        if (loop > index)
            return traces_begin(walk, loop) <= index;
    }
    return false;
}

void traces_confirm(struct walk *walk, const GArray *activations)
{
    for (size_t i = 0; i + 1 < walk->depth; i++) {
        if (walk->frames[i].site->rule.is_from_jump && !leads_to_loop(walk, i, activations)) {
            walk->depth = i + 1;
            walk->outcome = OUTCOME_NO_RULE;
        }
    }
}
