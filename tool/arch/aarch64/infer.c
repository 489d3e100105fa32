/* Runs a function from its entry along every branch, or from a pc until some path returns. */
#include "unwind/infer.h"

#include <glib.h>

#include "arch/aarch64/emulate.h"

enum {
    MAX_FUNCTION = 64 << 10, /* each of its instructions has a state for a while */
    MAX_STEPS_FROM_ENTRY = 200000,
    MAX_STEPS_TO_RETURN = 4000,
    LONGEST_STUB = 5,
};

#define PLT_HEADER UINT32_C(0xa9bf7bf0) /* stp x16, x30, [sp, #-16]! */

struct function_rules {
    uint64_t start;
    size_t count;
    struct rule at[];
};

struct exploration {
    struct range function;
    struct machine_state *states; /* that hold on every way there; the pc is 0 until one is found */
    GQueue pending;
};

static void arrive(struct exploration *self, struct machine_state *state, uint64_t pc)
{
    if (pc < self->function.start || pc > self->function.end)
        return;
    struct machine_state *known = &self->states[(pc - self->function.start) / INSTRUCTION_SIZE];
    if (!known->pc) {
        *known = *state;
        known->pc = pc;
    } else if (!machine_merge(known, state)) {
        return;
    }
    if (pc < self->function.end)
        g_queue_push_head(&self->pending, known);
}

/* False if a return finds the stack pointer elsewhere, so that this was no entry. */
static bool explore(struct exploration *self, const struct code_reader *code)
{
    struct machine_state state = machine_at(self->function.start);
    arrive(self, &state, state.pc);
    for (unsigned steps = 0; self->pending.length; steps++) {
        state = *(struct machine_state *)g_queue_pop_head(&self->pending);
        struct instruction one = instruction_at(code, state.pc);
        machine_apply(&state, &one);
        struct value sp = state.registers[REGISTER_SP];
        if (steps == MAX_STEPS_FROM_ENTRY ||
            (one.operation == OP_RETURN && value_is_from(sp, REGISTER_SP) && sp.offset != 0))
            return false;
        if (one.operation == OP_BRANCH || (one.operation == OP_JUMP && one.target))
            arrive(self, &state, one.target);
        if (!instruction_ends_run(&one))
            arrive(self, &state, state.pc);
    }
    return true;
}

struct function_rules *function_rules_new(const struct code_reader *code, struct range function)
{
    uint64_t size = function.end - function.start;
    size_t count = size <= MAX_FUNCTION ? size / INSTRUCTION_SIZE + 1 : 0;
    struct function_rules *rules = g_malloc0(sizeof *rules + count * sizeof *rules->at);
    struct exploration exploration = {function, g_new0(struct machine_state, count)};
    rules->start = function.start;
    rules->count = count && explore(&exploration, code) ? count : 0;
    for (size_t i = 0; i < rules->count; i++)
        if (exploration.states[i].pc)
            rules->at[i] = machine_rule(&exploration.states[i]);
    g_queue_clear(&exploration.pending);
    g_free(exploration.states);
    return rules;
}

void function_rules_free(struct function_rules *rules)
{
    g_free(rules);
}

bool function_rules_at(const struct function_rules *rules, uint64_t pc, struct rule *rule)
{
    uint64_t index = (pc - rules->start) / INSTRUCTION_SIZE;
    if (index >= rules->count || rules->at[index].kind == RULE_NONE)
        return false;
    *rule = rules->at[index];
    return true;
}

/* No prologue is guessed at here: every frame is aligned alike, so nothing would show a miss. */
bool infer_from_prologue(const struct code_reader *code G_GNUC_UNUSED,
                         uint64_t return_address G_GNUC_UNUSED, struct rule *rule G_GNUC_UNUSED)
{
    return false;
}

/*
 * A PLT stub or a veneer takes an address from the pc, and jumps through x16 or x17. Any other
 * computed jump may be a switch. Returns how much the stub has pushed, or -1 if this is none.
 */
static int pushed_by_stub(const struct code_reader *code, uint64_t jump, unsigned through)
{
    if (through != A64_IP0 && through != A64_IP1)
        return -1;
    for (uint64_t pc = jump - INSTRUCTION_SIZE, i = 1; i < LONGEST_STUB; i++) {
        uint32_t word = instruction_word(code, pc);
        struct instruction one = instruction_decode(word, pc);
        bool loads_literal = word >> 24 == 0x58;
        if (one.written & ~(REGISTER_BIT(A64_IP0) | REGISTER_BIT(A64_IP1)) ||
            instruction_ends_run(&one) || one.operation == OP_ADD_REGISTER)
            return -1;
        pc -= INSTRUCTION_SIZE;
        if (one.operation == OP_ADDRESS || loads_literal)
            return instruction_word(code, pc) == PLT_HEADER ? 2 * WORD_SIZE : 0;
    }
    return -1;
}

static bool follow(const struct code_reader *code, struct machine_state *state, GArray *untried,
                   GHashTable *visited, bool ends_at_jump, struct rule *rule, struct range *seen)
{
    while (g_hash_table_size(visited) < MAX_STEPS_TO_RETURN &&
           g_hash_table_add(visited, GSIZE_TO_POINTER(state->pc))) {
        uint64_t pc = state->pc;
        struct instruction one = instruction_at(code, pc);
        machine_apply(state, &one);
        *seen = (struct range){MIN(seen->start, pc), MAX(seen->end, state->pc)};
        if (one.operation == OP_TRAP)
            return false;
        if (one.operation == OP_RETURN)
            return machine_rule_before(state, one.from, rule);
        if (one.operation == OP_JUMP && !one.target) {
            int pushed = ends_at_jump ? 0 : pushed_by_stub(code, pc, one.from);
            state->registers[REGISTER_SP].offset += pushed;
            return pushed >= 0 && machine_rule_before(state, REGISTER_LINK, rule);
        }
        if (one.operation == OP_JUMP) {
            state->pc = one.target;
        } else if (one.operation == OP_BRANCH) { /* first the way that leaves loops soonest */
            struct machine_state other = *state;
            other.pc = MIN(state->pc, one.target);
            state->pc = MAX(state->pc, one.target);
            g_array_append_val(untried, other);
        }
    }
    return false;
}

/* A call that never returns runs on into the next function, but has lost x30, so finds nothing. */
static bool infer_from_end(const struct code_reader *code, uint64_t pc, bool after_call,
                           bool ends_at_jump, struct rule *rule, struct range *seen)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) untried = g_array_new(FALSE, FALSE, sizeof(struct machine_state));
    struct machine_state state = machine_at(pc);
    if (after_call)
        state.registers[REGISTER_LINK].symbol = UNKNOWN;
    *seen = (struct range){pc, pc};
    while (!follow(code, &state, untried, visited, ends_at_jump, rule, seen)) {
        if (untried->len == 0)
            return false;
        state = g_array_index(untried, struct machine_state, untried->len - 1);
        g_array_set_size(untried, untried->len - 1);
    }
    return true;
}

bool infer_from_return(const struct code_reader *code, uint64_t pc, bool after_call,
                       struct rule *rule, struct range *seen)
{
    return infer_from_end(code, pc, after_call, false, rule, seen);
}

bool infer_from_tail_call(const struct code_reader *code, uint64_t pc, bool after_call,
                          struct rule *rule)
{
    bool is_found = infer_from_end(code, pc, after_call, true, rule, &(struct range){0});
    return rule->is_from_jump = is_found;
}
