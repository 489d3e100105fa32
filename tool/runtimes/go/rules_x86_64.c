/*
 * Go runs its collector, system calls through the vdso and all C code on the thread's own stack,
 * and moves between that and a goroutine's in a few assembly functions whose frame sizes say
 * nothing of it. Go's own DWARF is no better there. Those that come back keep the frame pointer on
 * the stack that they left, so their callers are found through it. Those that do not are the first
 * frames of the scheduler: the goroutine may be running on another thread by now.
 */
#include "runtimes/go/rules.h"

#include "unwind/walk.h"

enum {
    CALL_OPCODE = 0xe8,
    CALL_SIZE = 5,
    MAX_CALLER_FRAME = 2048,
};

struct go_rules {
    const struct go_table *table;
    struct code_reader code;
    GHashTable *switches; /* by address */
};

/* An address in a function that leaves its stack and comes back. Addresses are the module's. */
struct stack_switch {
    struct crossing crossing;
    const struct go_rules *rules;
    uint64_t address, entry;
};

struct go_rules *go_rules_new(const struct go_table *table, struct module *module)
{
    struct go_rules *rules = g_new(struct go_rules, 1);
    *rules = (struct go_rules){
        table, {module->ops->read, module}, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return rules;
}

void go_rules_free(struct go_rules *rules)
{
    g_hash_table_unref(rules->switches);
    g_free(rules);
}

/* The target of the direct call that ends at an address, or 0. */
static uint64_t call_target(const struct go_rules *rules, uint64_t end)
{
    uint8_t call[CALL_SIZE];
    int32_t distance;
    if (rules->code.read(rules->code.context, end - sizeof call, call, sizeof call) !=
            sizeof call ||
        call[0] != CALL_OPCODE)
        return 0;
    memcpy(&distance, call + 1, sizeof distance);
    return end + distance;
}

/*
 * Where the frame pointer is still the caller's, as it always is up to Go 1.20, the return address
 * is somewhere below it. Earlier calls leave others there, so it must be the only one that fits.
 */
static enum outcome find_return_slot(const struct stack_switch *self,
                                     const struct frame_state *frame, uint64_t fp, uint64_t bias,
                                     uint64_t *found)
{
    const struct go_rules *rules = self->rules;
    uint64_t word;
    enum outcome outcome = frame_load(frame, fp + WORD_SIZE, &word);
    if (outcome != OUTCOME_OK)
        return outcome;
    uint64_t callee = call_target(rules, word - bias);
    *found = fp + WORD_SIZE;
    if (callee == self->entry)
        return OUTCOME_OK;

    unsigned fits = 0;
    struct go_function caller;
    for (int32_t size = WORD_SIZE;
         size < MAX_CALLER_FRAME && frame_load(frame, fp - size, &word) == OUTCOME_OK;
         size += WORD_SIZE) {
        if (call_target(rules, word - bias) == self->entry &&
            go_table_function(rules->table, word - bias, &caller) &&
            go_table_frame_size(rules->table, &caller, word - bias - 1) == size &&
            (!callee || callee == caller.range.start)) {
            *found = fp - size;
            fits++;
        }
    }
    return fits == 1 ? OUTCOME_OK : OUTCOME_RUNTIME_IN_FLUX;
}

static enum outcome cross_stacks(struct crossing *crossing, const struct snapshot *snapshot,
                                 site_key key, struct frame_state *frame, struct walk *walk)
{
    const struct stack_switch *self = (struct stack_switch *)crossing;
    struct registers *registers = &frame->registers;
    walk->depth++; /* the frame that the walk has found for this function is the right one */
    walk->needs_pause |= snapshot_is_live(snapshot);

    uint64_t fp, slot, pc;
    enum outcome outcome = frame_register(frame, REGISTER_FP, &fp);
    walk->lacked_register |= outcome == OUTCOME_UNKNOWN_REGISTER;
    if (outcome == OUTCOME_OK)
        outcome = find_return_slot(self, frame, fp, key_address(key) - self->address, &slot);
    if (outcome == OUTCOME_OK)
        outcome = frame_load(frame, slot, &pc);
    if (outcome != OUTCOME_OK)
        return outcome;
    *registers = (struct registers){
        .value = {[REGISTER_FP] = fp, [REGISTER_SP] = slot + WORD_SIZE, [REGISTER_PC] = pc},
        .known = REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC),
        .in_memory = slot > fp ? REGISTER_BIT(REGISTER_FP) : 0,
    };
    return OUTCOME_OK;
}

static struct rule rule_for_switch(struct go_rules *rules, const struct go_function *function,
                                   uint64_t address)
{
    static const char *const one_way[] = {"runtime.mcall", "runtime.morestack",           "gogo",
                                          "runtime.clone", "runtime.switchToCrashStack0", NULL};
    /* Callers are looked up by the last byte of their call, which is never a pc. */
    if (g_strv_contains(one_way, function->name))
        return (struct rule){arch_follows_call(&rules->code, address + 1) ? RULE_ROOT
                                                                          : RULE_IN_FLUX};

    struct stack_switch *known = g_hash_table_lookup(rules->switches, GSIZE_TO_POINTER(address));
    if (!known) {
        known = g_new(struct stack_switch, 1);
        *known = (struct stack_switch){{cross_stacks}, rules, address, function->range.start};
        g_hash_table_insert(rules->switches, GSIZE_TO_POINTER(address), known);
    }
    return (struct rule){.kind = RULE_CROSSING, .crossing = &known->crossing};
}

/* A frame starts with the caller's frame pointer. No other register is kept across a call. */
static struct rule rule_for_frame(const struct go_function *function, int32_t size)
{
    /* The signal handler makes it look as if the instruction that it stopped had called these. */
    static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic",
                                           "runtime.sigpanic0", "runtime.debugCallV2", NULL};
    struct rule rule = {.kind =
                            g_strv_contains(injected, function->name) ? RULE_INJECTED : RULE_OFFSET,
                        .base = REGISTER_SP,
                        .offset = size + WORD_SIZE,
                        .lost_mask = CALLEE_SAVED & ~REGISTER_BIT(REGISTER_FP)};
    if (size > 0)
        rule_add_saved(&rule, REGISTER_FP, -2 * (int64_t)WORD_SIZE);
    return rule;
}

static bool is_root(const struct go_function *function)
{
    static const char *const entry_points[] = {"_rt0_amd64_linux", "_rt0_amd64", NULL};
    /* Go's tracebacks end at its signal handler, but the kernel has saved what it interrupted. */
    return function->is_first_frame ? strcmp(function->name, "runtime.sigtramp") != 0
                                    : g_strv_contains(entry_points, function->name);
}

bool go_rules_find(struct go_rules *rules, uint64_t address, struct rule *rule)
{
    struct go_function function;
    if (!go_table_function(rules->table, address, &function))
        return false;
    int32_t size = go_table_frame_size(rules->table, &function, address);
    if (size < 0 || size > INT32_MAX - WORD_SIZE)
        return false;
    if (is_root(&function))
        *rule = (struct rule){.kind = RULE_ROOT};
    else if (function.moves_stack)
        *rule = rule_for_switch(rules, &function, address);
    else
        *rule = rule_for_frame(&function, size);
    return true;
}
