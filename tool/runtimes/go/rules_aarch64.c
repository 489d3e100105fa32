/*
 * A Go function with a frame keeps its return address at the bottom of it. Go runs its collector
 * and all C code on the thread's own stack, and the functions that move there leave no link to the
 * goroutine's that could be checked, so such stacks are labelled. Those that never come back are
 * the first frames of the scheduler.
 */
#include <dwarf.h>

#include "runtimes/go/rules.h"

enum {
    INJECTED_BYTES = 16 /* in which the signal handler has kept the link register */
};

struct go_rules {
    const struct go_table *table;
    struct code_reader code;
};

struct go_rules *go_rules_new(const struct go_table *table, struct module *module)
{
    return g_memdup2(&(struct go_rules){table, {module->ops->read, module}},
                     sizeof(struct go_rules));
}

void go_rules_free(struct go_rules *rules)
{
    g_free(rules);
}

static struct rule rule_for_switch(struct go_rules *rules, const struct go_function *function,
                                   uint64_t address)
{
    static const char *const one_way[] = {"runtime.mcall", "runtime.morestack",           "gogo",
                                          "runtime.clone", "runtime.switchToCrashStack0", NULL};
    /* Callers are looked up by the last byte of their call, which is never a pc. */
    bool is_caller = address % INSTRUCTION_SIZE;
    return (struct rule){is_caller && g_strv_contains(one_way, function->name) &&
                                 arch_follows_call(&rules->code, address + 1)
                             ? RULE_ROOT
                             : RULE_IN_FLUX};
}

static struct expression from_register(unsigned number, int64_t offset, bool is_value)
{
    Dwarf_Op ops[] = {{DW_OP_bregx, number, offset}, {DW_OP_stack_value}};
    return (struct expression){g_memdup2(ops, sizeof ops), 1 + is_value};
}

static struct rule rule_for_injected(int32_t size)
{
    struct general_rule *general = g_new0(struct general_rule, 1);
    general->interrupts = true;
    general->cfa = from_register(REGISTER_SP, size + INJECTED_BYTES, true);
    general->registers[REGISTER_LINK] = from_register(REGISTER_SP, size, false);
    general->registers[REGISTER_PC] = from_register(REGISTER_SP, 0, false);
    return (struct rule){RULE_GENERAL, .general = general};
}

static bool is_root(const struct go_function *function)
{
    /* Go's tracebacks end at its signal handler, but the kernel has saved what it interrupted. */
    return function->is_first_frame ? strcmp(function->name, "runtime.sigtramp") != 0
                                    : strcmp(function->name, "_rt0_arm64_linux") == 0;
}

bool go_rules_find(struct go_rules *rules, uint64_t address, struct rule *rule)
{
    /* The signal handler makes it look as if the instruction that it stopped had called these. */
    static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic",
                                           "runtime.debugCallV2", NULL};
    struct go_function function;
    if (!go_table_function(rules->table, address, &function))
        return false;
    int32_t size = go_table_frame_size(rules->table, &function, address);
    if (is_root(&function))
        *rule = (struct rule){RULE_ROOT};
    else if (function.moves_stack)
        *rule = rule_for_switch(rules, &function, address);
    else if (size < 0 || size > INT32_MAX - INJECTED_BYTES)
        *rule = (struct rule){RULE_IN_FLUX};
    else if (g_strv_contains(injected, function.name)) /* whose own edges are not described */
        *rule = size && address % INSTRUCTION_SIZE ? rule_for_injected(size)
                                                   : (struct rule){RULE_IN_FLUX};
    else
        *rule = (struct rule){size ? RULE_OFFSET : RULE_LINKED, REGISTER_SP, .offset = size,
                              .lost_mask = CALLEE_SAVED, .return_shift = -size - RETURN_SLOT};
    return true;
}
