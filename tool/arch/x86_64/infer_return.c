/* Runs on from an instruction until some path returns, and sees where that found its address. */
#include <glib.h>

#include "arch/x86_64/emulate.h"
#include "unwind/infer.h"

enum {
    MAX_STEPS = 20000
};

struct path {
    struct machine_state state;
    struct value sp_at_call; /* of the last call on this path */
    uint64_t after_call;
    bool ends_at_jump;
};

/* PCRE2's subroutines share their caller's frame: they pop the return address, and push it back. */
static bool has_pushed_return(const struct machine_state *state)
{
    return value_equal(state->registers[REGISTER_SP], (struct value){REGISTER_SP, -WORD_SIZE});
}

static bool locate_popped_return(const struct machine_state *state, struct rule *rule)
{
    const struct slot *pushed = machine_slot_at(state, state->registers[REGISTER_SP]);
    bool may_have_missed_a_store = state->slot_count == MAX_SLOTS;
    if (!has_pushed_return(state) || !pushed || may_have_missed_a_store)
        return false;
    struct value value = pushed->content;
    if (value.symbol >= GENERAL_REGISTERS || value.offset != 0 ||
        value.loaded != (value.symbol == REGISTER_SP))
        return false;
    *rule = (struct rule){RULE_POPPED, value.symbol, .inferred = true, .offset = value.place};
    return true;
}

static bool locate_cfa(const struct path *path, uint64_t return_pc, struct rule *rule)
{
    struct value sp = path->state.registers[REGISTER_SP];
    if (sp.symbol >= GENERAL_REGISTERS || machine_slot_at(&path->state, sp))
        return false;
    /*
     * A call that never returns runs on into the next function, whose return then finds the stack
     * pointer as it was at the call. A real caller has at least realigned the stack since.
     */
    if (value_equal(sp, path->sp_at_call) && return_pc != path->after_call)
        return false;
    if (sp.loaded)
        *rule = (struct rule){
            .kind = RULE_INDIRECT, .offset = sp.place, .addend = sp.offset + WORD_SIZE};
    else
        *rule = (struct rule){.kind = RULE_OFFSET, .offset = sp.offset + WORD_SIZE};
    rule->base = sp.symbol;
    rule->inferred = true;
    return true;
}

static void locate_saved(const struct machine_state *state, struct rule *rule)
{
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        struct value value = state->registers[number];
        if (!(CALLEE_SAVED & REGISTER_BIT(number)) ||
            value_equal(value, (struct value){.symbol = number}))
            continue;
        bool on_stack = rule->kind == RULE_OFFSET && value.loaded && value.symbol == rule->base &&
                        value.offset == 0;
        if (!on_stack || !rule_add_saved(rule, number, value.place - rule->offset))
            rule->lost_mask |= REGISTER_BIT(number);
    }
}

/* Takes the way that leaves loops soonest, and keeps the other for later. */
static void choose_branch(struct path *path, uint64_t target, GArray *untried)
{
    struct path other = *path;
    other.state.pc = MIN(path->state.pc, target);
    path->state.pc = MAX(path->state.pc, target);
    g_array_append_val(untried, other);
}

static bool follow(struct emulator *emulator, struct path *path, GArray *untried,
                   GHashTable *visited, struct rule *rule)
{
    while (g_hash_table_size(visited) < MAX_STEPS &&
           g_hash_table_add(visited, GSIZE_TO_POINTER(path->state.pc))) {
        uint64_t pc = path->state.pc, target;
        switch (emulate(emulator, &path->state, &target)) {
        case FLOW_NEXT:
            break;
        case FLOW_CALL:
            path->sp_at_call = path->state.registers[REGISTER_SP];
            path->after_call = path->state.pc;
            break;
        case FLOW_BRANCH:
            choose_branch(path, target, untried);
            break;
        case FLOW_JUMP:
            path->state.pc = target;
            break;
        case FLOW_RETURN:
            return has_pushed_return(&path->state) || locate_cfa(path, pc, rule);
        case FLOW_LOST:
            return path->ends_at_jump && emulator->last.mnemonic == ZYDIS_MNEMONIC_JMP &&
                   locate_cfa(path, pc, rule);
        }
    }
    return false;
}

/* Leaves `path` at the return that gave the rule. */
static bool search(struct emulator *emulator, struct path *path, struct rule *rule)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) untried = g_array_new(FALSE, FALSE, sizeof(struct path));
    while (!follow(emulator, path, untried, visited, rule)) {
        if (untried->len == 0)
            return false;
        *path = g_array_index(untried, struct path, untried->len - 1);
        g_array_set_size(untried, untried->len - 1);
    }
    return true;
}

bool infer_from_return(const struct code_reader *code, uint64_t pc, bool after_call,
                       struct rule *rule, struct range *seen)
{
    struct emulator emulator;
    emulator_init(&emulator, code);
    struct path start = {machine_at(pc), {.symbol = after_call ? REGISTER_SP : NO_SYMBOL}, pc};
    struct path path = start;
    bool found = search(&emulator, &path, rule);
    /* Only now is it worth following every store, to learn what was pushed. */
    if (found && has_pushed_return(&path.state)) {
        path = start;
        path.state.keeps_any_value = true;
        found = search(&emulator, &path, rule) && locate_popped_return(&path.state, rule);
    }
    if (found)
        locate_saved(&path.state, rule);
    *seen = (struct range){MIN(emulator.lowest, pc), MAX(emulator.highest, pc)};
    return found;
}

bool infer_from_tail_call(const struct code_reader *code, uint64_t pc, bool after_call,
                          struct rule *rule)
{
    struct emulator emulator;
    emulator_init(&emulator, code);
    struct path path = {
        machine_at(pc), {.symbol = after_call ? REGISTER_SP : NO_SYMBOL}, pc, .ends_at_jump = true};
    if (!search(&emulator, &path, rule) || has_pushed_return(&path.state))
        return false;
    locate_saved(&path.state, rule);
    return rule->is_from_jump = true;
}
