/* Runs a function from its entry along every branch, until what is known at each stops changing. */
#include <glib.h>

#include "arch/x86_64/emulate.h"
#include "unwind/infer.h"

enum {
    MAX_STEPS = 200000
};

struct function_rules {
    GHashTable *by_pc;
};

struct exploration {
    struct emulator emulator;
    struct range function;
    GHashTable *joins; /* pc to the state that holds on every branch there */
    GQueue pending;
    GHashTable *rules;
    unsigned steps;
    bool contradicted; /* a return found the stack pointer elsewhere, so this was no entry */
};

static bool find_base(const struct machine_state *state, uint32_t symbol, uint32_t among,
                      unsigned *base)
{
    /* The stack pointer is always captured, and callee-saved registers outlive calls. */
    const uint32_t preferences[] = {REGISTER_BIT(REGISTER_SP), CALLEE_SAVED, among};
    for (size_t i = 0; i < G_N_ELEMENTS(preferences); i++)
        for (*base = 0; *base < GENERAL_REGISTERS; ++*base)
            if ((preferences[i] & REGISTER_BIT(*base)) &&
                value_is_from(state->registers[*base], symbol))
                return true;
    return false;
}

static struct rule locate_cfa(const struct machine_state *state)
{
    unsigned base;
    if (find_base(state, REGISTER_SP, ALL_REGISTERS, &base))
        return (struct rule){
            .kind = RULE_OFFSET, .base = base, .offset = WORD_SIZE - state->registers[base].offset};

    for (unsigned i = 0; i < state->slot_count; i++) {
        const struct slot *slot = &state->slots[i];
        if (value_is_from(slot->content, REGISTER_SP) && !slot->address.loaded &&
            find_base(state, slot->address.symbol, CALLEE_SAVED, &base))
            return (struct rule){.kind = RULE_INDIRECT,
                                 .base = base,
                                 .offset = slot->address.offset - state->registers[base].offset,
                                 .addend = WORD_SIZE - slot->content.offset};
    }
    return (struct rule){.kind = RULE_NONE};
}

static void locate_saved(const struct machine_state *state, unsigned number, struct rule *rule)
{
    struct value original = {.symbol = number};
    for (unsigned i = 0; i < state->slot_count; i++) {
        const struct slot *slot = &state->slots[i];
        if (value_equal(slot->content, original) && value_is_from(slot->address, REGISTER_SP) &&
            rule_add_saved(rule, number, slot->address.offset - WORD_SIZE))
            return;
    }
    if (!value_equal(state->registers[number], original))
        rule->lost_mask |= REGISTER_BIT(number);
}

struct rule machine_rule(const struct machine_state *state)
{
    struct rule rule = locate_cfa(state);
    rule.inferred = true;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (CALLEE_SAVED & REGISTER_BIT(number))
            locate_saved(state, number, &rule);
    return rule;
}

static void note_rule(struct exploration *exploration, const struct machine_state *state)
{
    struct rule rule = machine_rule(state);
    g_hash_table_insert(exploration->rules, GSIZE_TO_POINTER(state->pc),
                        g_memdup2(&rule, sizeof rule));
}

static void arrive(struct exploration *exploration, const struct machine_state *state, uint64_t pc)
{
    if (!range_holds(exploration->function, pc))
        return;
    struct machine_state *join = g_hash_table_lookup(exploration->joins, GSIZE_TO_POINTER(pc));
    if (!join) {
        join = g_memdup2(state, sizeof *state);
        join->pc = pc;
        g_hash_table_insert(exploration->joins, GSIZE_TO_POINTER(pc), join);
        /* Code that ran through here before it was known to be a join must be merged in. */
        const struct rule *earlier = g_hash_table_lookup(exploration->rules, GSIZE_TO_POINTER(pc));
        struct rule now = locate_cfa(state);
        if (earlier && earlier->base == REGISTER_SP &&
            (now.base != REGISTER_SP || now.offset != earlier->offset))
            join->registers[REGISTER_SP] = (struct value){.symbol = NO_SYMBOL};
    } else if (!machine_merge(join, state)) {
        return;
    }
    g_queue_push_tail(&exploration->pending, join);
}

static void explore_block(struct exploration *exploration, struct machine_state state)
{
    while (exploration->steps++ < MAX_STEPS) {
        note_rule(exploration, &state);
        if (state.pc >= exploration->function.end)
            return;
        uint64_t target;
        enum flow flow = emulate(&exploration->emulator, &state, &target);
        struct value sp = state.registers[REGISTER_SP];
        if (flow == FLOW_RETURN && value_is_from(sp, REGISTER_SP) && sp.offset != 0)
            exploration->contradicted = true;
        if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
            arrive(exploration, &state, target);
        if (flow == FLOW_JUMP || flow == FLOW_RETURN || flow == FLOW_LOST)
            return;
        if (g_hash_table_contains(exploration->joins, GSIZE_TO_POINTER(state.pc))) {
            arrive(exploration, &state, state.pc);
            return;
        }
    }
}

struct function_rules *function_rules_new(const struct code_reader *code, struct range function)
{
    struct exploration exploration = {
        .function = function,
        .joins = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .rules = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    emulator_init(&exploration.emulator, code);
    struct machine_state entry = machine_at(function.start);
    arrive(&exploration, &entry, function.start);

    const struct machine_state *join;
    while ((join = g_queue_pop_head(&exploration.pending)))
        explore_block(&exploration, *join);
    if (exploration.contradicted || exploration.steps >= MAX_STEPS)
        g_hash_table_remove_all(exploration.rules);
    g_hash_table_unref(exploration.joins);

    struct function_rules *rules = g_new(struct function_rules, 1);
    rules->by_pc = exploration.rules;
    return rules;
}

void function_rules_free(struct function_rules *rules)
{
    g_hash_table_unref(rules->by_pc);
    g_free(rules);
}

bool function_rules_at(const struct function_rules *rules, uint64_t pc, struct rule *rule)
{
    const struct rule *found = g_hash_table_lookup(rules->by_pc, GSIZE_TO_POINTER(pc));
    if (!found || found->kind == RULE_NONE)
        return false;
    /* It has popped its return address, as vfork does. Only the way to its return says where to. */
    if (found->kind == RULE_OFFSET && found->base == REGISTER_SP && found->offset <= 0)
        return false;
    *rule = *found;
    return true;
}

bool infer_from_prologue(const struct code_reader *code, uint64_t return_address, struct rule *rule)
{
    enum {
        STACK_ALIGNMENT = 16
    };
    struct range function = {arch_find_prologue(code, return_address), return_address};
    if (!function.start)
        return false;
    struct function_rules *rules = function_rules_new(code, function);
    struct rule found;
    /* A guess that has missed part of the prologue most often leaves the call misaligned. */
    bool is_sound = function_rules_at(rules, return_address, &found) && found.base == REGISTER_SP &&
                    found.kind == RULE_OFFSET && found.offset % STACK_ALIGNMENT == 0;
    function_rules_free(rules);
    if (is_sound)
        *rule = found;
    return is_sound;
}
