/* Runs on from an instruction until some path returns, and sees where that found its address. */
#include <glib.h>

#include "unwind/emulate_x86_64.h"
#include "unwind/infer.h"

enum {
    MAX_STEPS = 20000
};

struct path {
    struct machine_state state;
    struct value sp_at_call; /* of the last call on this path */
    uint64_t after_call;
};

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
            return locate_cfa(path, pc, rule);
        case FLOW_LOST:
            return false;
        }
    }
    return false;
}

bool infer_from_return(const struct code_reader *code, uint64_t pc, bool after_call,
                       struct rule *rule, struct range *seen)
{
    struct emulator emulator;
    emulator_init(&emulator, code);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) untried = g_array_new(FALSE, FALSE, sizeof(struct path));
    struct path path = {machine_at(pc), {.symbol = after_call ? REGISTER_SP : NO_SYMBOL}, pc};

    bool found;
    while (!(found = follow(&emulator, &path, untried, visited, rule)) && untried->len > 0) {
        path = g_array_index(untried, struct path, untried->len - 1);
        g_array_set_size(untried, untried->len - 1);
    }
    if (found)
        locate_saved(&path.state, rule);
    *seen = (struct range){MIN(emulator.lowest, pc), MAX(emulator.highest, pc)};
    return found;
}
