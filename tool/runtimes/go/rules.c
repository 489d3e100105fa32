/*
 * Go runs its collector, system calls through the vdso and all C code on the thread's own stack,
 * and moves between that and a goroutine's in a few assembly functions whose frame sizes say
 * nothing of it. Go's own DWARF is no better there. Those that come back are crossed by what they
 * keep for that. Those that do not are the first frames of the scheduler: the goroutine may be
 * running on another thread by now.
 */
#include "runtimes/go/rules.h"

#include "runtimes/go/machine.h"

enum {
    MAX_FRAME_SIZE = INT32_MAX / 2
};

struct go_rules {
    struct go_code go;
    GHashTable *switches; /* by address */
};

struct go_rules *go_rules_new(const struct go_table *table, struct module *module)
{
    struct go_rules *rules = g_new(struct go_rules, 1);
    *rules = (struct go_rules){{table, {module->ops->read, module}},
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return rules;
}

void go_rules_free(struct go_rules *rules)
{
    g_hash_table_unref(rules->switches);
    g_free(rules);
}

static enum outcome cross(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk)
{
    const struct stack_switch *self = (struct stack_switch *)crossing;
    walk->depth++; /* the frame that the walk has found for this function is the right one */
    walk->needs_pause |= snapshot_is_live(snapshot);
    return go_cross_stacks(self, key_address(key) - self->frame.address, frame, walk);
}

static struct rule rule_for_switch(struct go_rules *rules, const struct go_frame *frame)
{
    static const char *const one_way[] = {"runtime.mcall", "runtime.morestack",           "gogo",
                                          "runtime.clone", "runtime.switchToCrashStack0", NULL};
    /* Callers are looked up by the last byte of their call, which is never a pc. */
    if (g_strv_contains(one_way, frame->function.name))
        return (struct rule){arch_follows_call(&rules->go.code, frame->address + 1) ? RULE_ROOT
                                                                                    : RULE_IN_FLUX};

    void *key = GSIZE_TO_POINTER(frame->address);
    struct stack_switch *known = g_hash_table_lookup(rules->switches, key);
    if (!known) {
        known = g_new(struct stack_switch, 1);
        *known = (struct stack_switch){{cross}, &rules->go, *frame};
        g_hash_table_insert(rules->switches, key, known);
    }
    return (struct rule){.kind = RULE_CROSSING, .crossing = &known->crossing};
}

static bool is_root(const struct go_function *function)
{
    /* Go's tracebacks end at its signal handler, but the kernel has saved what it interrupted. */
    return function->is_first_frame ? strcmp(function->name, "runtime.sigtramp") != 0
                                    : g_strv_contains(go_entry_points, function->name);
}

bool go_rules_find(struct go_rules *rules, uint64_t address, struct rule *rule)
{
    /* The signal handler makes it look as if the instruction that it stopped had called these. */
    static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic",
                                           "runtime.sigpanic0", "runtime.debugCallV2", NULL};
    struct go_frame frame = {.address = address};
    if (!go_table_function(rules->go.table, address, &frame.function))
        return false;
    frame.size = go_table_frame_size(rules->go.table, &frame.function, address);
    frame.is_injected = g_strv_contains(injected, frame.function.name);
    if (frame.size < 0 || frame.size > MAX_FRAME_SIZE)
        return false;
    if (is_root(&frame.function))
        *rule = (struct rule){.kind = RULE_ROOT};
    else if (frame.function.moves_stack)
        *rule = rule_for_switch(rules, &frame);
    else
        *rule = go_rule_for_frame(&rules->go, &frame);
    return true;
}
