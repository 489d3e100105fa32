/*
 * V8's frames all have a frame pointer, but bytecode handlers, builtins and prologues have no
 * frame, or none yet. So this runs ahead from the pc until the code shows which is the case. It may
 * load x29 and x30 from a frame, and then it has one now. Or it builds one, returns or jumps away
 * with x30 as it is, and then that is the return address.
 *
 * A stale x30 looks as good as a true one, so neither answer is given to a doubt.
 */
#include "arch/aarch64/emulate.h"
#include "runtimes/v8/frames.h"

enum {
    MAX_STEPS = 4000,
    LONGEST_EDGE = 16 * INSTRUCTION_SIZE, /* in which the registers that C keeps are saved */
};

const struct v8_registers v8_registers = {.closure = 1, .instance = 7, .bytecode_offset = 19};

struct search {
    const struct code_reader *code;
    enum v8_stage stage;
    GHashTable *visited;
    GQueue paths;
    bool has_called;
};

/* V8 keeps no register but the frame pointer across a call. */
static struct rule as_inferred(struct rule rule)
{
    rule.inferred = true;
    rule.lost_mask = CALLEE_SAVED & ~REGISTER_BIT(REGISTER_FP);
    return rule;
}

struct rule v8_rule_with_frame(void)
{
    return as_inferred(rule_for_frame_pointer());
}

static bool moves(const struct instruction *one, enum operation operation, unsigned number)
{
    return one->operation == operation && one->count &&
           (one->data[0] == number || (one->count == 2 && one->data[1] == number));
}

/* Code that C++ calls has that one's registers above its frame, and C++ needs its exact sp. */
static struct rule rule_before_epilogue(const struct code_reader *code, uint64_t pc)
{
    struct rule rule = v8_rule_with_frame();
    bool restores = false;
    for (struct machine_state state = machine_at(pc); state.pc < pc + LONGEST_EDGE;) {
        struct instruction one = instruction_at(code, state.pc);
        struct value sp = state.registers[REGISTER_SP];
        if (one.operation == OP_RETURN && restores && value_is_from(sp, REGISTER_SP) &&
            sp.offset > 0) {
            rule = (struct rule){RULE_OFFSET, REGISTER_FP, .offset = rule.offset + sp.offset,
                                 .return_shift = -sp.offset};
            rule_add_saved(&rule, REGISTER_FP, -rule.offset);
        }
        if (instruction_ends_run(&one) || one.operation == OP_CALL)
            break;
        restores |= moves(&one, OP_LOAD, A64_FIRST_SAVED);
        machine_apply(&state, &one);
    }
    return as_inferred(rule);
}

static bool follows_saves_for_c(const struct code_reader *code, uint64_t pc)
{
    for (uint64_t at = pc - INSTRUCTION_SIZE; pc - at < LONGEST_EDGE; at -= INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, at);
        if (instruction_ends_run(&one))
            break;
        if (moves(&one, OP_STORE, A64_FIRST_SAVED) && moves(&one, OP_STORE, A64_FIRST_SAVED + 1))
            return true;
    }
    return false;
}

/* A switch adds to the address of its table, which comes next. */
static bool is_switch(const struct code_reader *code, uint64_t jump)
{
    for (uint64_t back = 2; back <= 3; back++) {
        struct instruction one = instruction_at(code, jump - back * INSTRUCTION_SIZE);
        if (one.operation == OP_ADDRESS && one.target - jump < LONGEST_EDGE)
            return true;
    }
    return false;
}

static bool has_link(const struct machine_state *state)
{
    return value_equal(state->registers[REGISTER_LINK], (struct value){REGISTER_LINK}) &&
           value_equal(state->registers[REGISTER_FP], (struct value){REGISTER_FP});
}

/* A caller in V8's code goes by its frame pointer, so `pushed` need not be exact for it. */
static struct rule rule_without_frame(struct value sp, int32_t pushed)
{
    int32_t offset = value_is_from(sp, REGISTER_SP) ? sp.offset + pushed : 0;
    return as_inferred((struct rule){RULE_LINKED, REGISTER_SP, .offset = MAX(offset, 0)});
}

/* True if the path has decided the matter, even if only that there is no rule. */
static bool follow(struct search *search, struct machine_state *state, struct rule *rule)
{
    const struct code_reader *code = search->code;
    bool has_restored = false; /* the registers that C keeps */
    while (g_hash_table_size(search->visited) < MAX_STEPS &&
           g_hash_table_add(search->visited, GSIZE_TO_POINTER(state->pc))) {
        uint64_t pc = state->pc;
        struct instruction one = instruction_at(code, pc);
        bool had_link = has_link(state);
        machine_apply(state, &one);
        struct value link = state->registers[REGISTER_LINK];
        has_restored |= moves(&one, OP_LOAD, A64_FIRST_SAVED);

        if (moves(&one, OP_LOAD, REGISTER_FP)) {
            *rule = rule_before_epilogue(code, state->pc);
            return true;
        }
        /* Code without a frame keeps x30 on the stack while it calls a write barrier. */
        if (moves(&one, OP_LOAD, REGISTER_LINK) && link.loaded && link.symbol == REGISTER_SP &&
            link.offset >= 0 && one.advance == 2 * WORD_SIZE) {
            *rule = as_inferred(
                (struct rule){RULE_OFFSET, REGISTER_SP, .offset = link.offset + WORD_SIZE});
            return true;
        }
        if (one.written & REGISTER_BIT(REGISTER_FP)) {
            bool builds = had_link && one.operation == OP_ADD && one.from == REGISTER_SP;
            if (builds && !follows_saves_for_c(code, pc))
                *rule = rule_without_frame(state->registers[REGISTER_FP], 2 * WORD_SIZE);
            return builds;
        }
        bool is_computed = one.operation == OP_JUMP && !one.target;
        if ((one.operation == OP_CALL || is_computed) && search->stage == V8_PAST_PROLOGUE_STAYS) {
            search->has_called = true;
            if (one.operation == OP_CALL)
                return false; /* what follows a call that never returns may be other code */
        }
        if (is_computed && is_switch(code, pc))
            continue;
        if (is_computed || one.operation == OP_RETURN) {
            bool leaves = had_link && (is_computed ? search->stage != V8_PAST_PROLOGUE_STAYS
                                                   : one.from == REGISTER_LINK);
            if (leaves)
                *rule =
                    rule_without_frame(has_restored && !is_computed ? state->registers[REGISTER_SP]
                                                                    : (struct value){0},
                                       0);
            return leaves;
        }
        if (one.operation == OP_TRAP)
            return false;
        if (one.operation == OP_CALL) { /* every path without one is tried first */
            search->has_called = true;
            g_queue_push_tail(&search->paths, g_memdup2(state, sizeof *state));
            return false;
        }
        if (one.operation == OP_BRANCH) {
            struct machine_state *other = g_memdup2(state, sizeof *state);
            other->pc = one.target;
            g_queue_push_head(&search->paths, other);
        } else if (one.operation == OP_JUMP) {
            state->pc = one.target;
        }
    }
    return false;
}

void v8_frame_rule(const struct code_reader *code, site_key key, enum v8_stage stage,
                   struct rule *rule)
{
    struct search search = {code, stage, g_hash_table_new(NULL, NULL),
                            .has_called = key_is_return(key)};
    struct machine_state state = machine_at(key_pc(key));
    if (key_is_return(key))
        state.registers[REGISTER_LINK].symbol = UNKNOWN;
    bool is_decided = follow(&search, &state, rule);
    while (!is_decided && search.paths.length) {
        g_autofree struct machine_state *path = g_queue_pop_head(&search.paths);
        is_decided = follow(&search, path, rule);
    }
    g_queue_clear_full(&search.paths, g_free);
    g_hash_table_unref(search.visited);
    /* Code that calls and never comes back, to throw or to deoptimise, does so from a frame. */
    if (!is_decided && search.has_called)
        *rule = v8_rule_with_frame();
}

/* Code that has no such instructions takes over a frame in mid-loop. */
uint32_t v8_prologue_end(struct cursor instructions, bool always_has_frame)
{
    enum {
        LONGEST_PROLOGUE = 256,
        AT_ONCE = 4 * INSTRUCTION_SIZE
    };
    for (uint32_t end = INSTRUCTION_SIZE;
         end <= (always_has_frame ? LONGEST_PROLOGUE : AT_ONCE) && instructions.left;
         end += INSTRUCTION_SIZE) {
        struct instruction one = instruction_decode(cursor_u32(&instructions), end);
        if (one.operation == OP_ADD && one.to == REGISTER_FP)
            return end;
    }
    return always_has_frame ? AT_ONCE : UINT32_MAX;
}
