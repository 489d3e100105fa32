/*
 * Where a table leads to a call, and is wrong all the same. Code that loads the stack pointer is
 * not followed here: its samples are labelled. And Clang before 15 describes a prologue only once
 * it is over, and an epilogue never, so those are read from their instructions.
 */
#include "unwind/stack_switches.h"

#include "arch/aarch64/emulate.h"
#include "unwind/infer.h"

enum {
    NEAR = 96 * INSTRUCTION_SIZE,
    LONGEST_EDGE = 20 * INSTRUCTION_SIZE,
    LONGEST_LEAP = 4 * INSTRUCTION_SIZE,
};

static bool is_hint(uint32_t word)
{
    return (word & 0xfffff01f) == 0xd503201f;
}

static bool is_frame_register(unsigned number)
{
    return number == REGISTER_SP || number == REGISTER_FP;
}

static bool loads_sp(const struct instruction *one)
{
    return one->operation == OP_ADD && one->to == REGISTER_SP && !is_frame_register(one->from);
}

static bool builds_frame(const struct instruction *one)
{
    return one->from == REGISTER_SP &&
           (one->operation == OP_STORE ||
            (one->operation == OP_ADD &&
             (one->to == REGISTER_FP || (one->to == REGISTER_SP && one->amount < 0))));
}

static bool drops_frame(const struct instruction *one)
{
    return is_frame_register(one->from) &&
           ((one->operation == OP_LOAD && one->from == REGISTER_SP) ||
            (one->operation == OP_ADD && one->to == REGISTER_SP &&
             (one->from == REGISTER_FP || one->amount > 0)));
}

/* For a table that says that nothing has been pushed. */
static bool correct_prologue(const struct code_reader *code, uint64_t pc, struct rule *rule)
{
    uint64_t start = pc;
    for (; pc - start < LONGEST_EDGE; start -= INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, start - INSTRUCTION_SIZE);
        if (!builds_frame(&one))
            break;
    }
    struct machine_state state = machine_at(start);
    while (state.pc < pc) {
        struct instruction one = instruction_at(code, state.pc);
        machine_apply(&state, &one);
    }
    if (state.registers[REGISTER_SP].offset == 0)
        return false;
    *rule = machine_rule(&state);
    return true;
}

/* For a table that says that there is a frame, when some of that has just been dropped. */
static bool correct_epilogue(const struct code_reader *code, uint64_t pc, struct rule *rule)
{
    /* A jump is a tail call only once both are restored. */
    const register_set both = REGISTER_BIT(REGISTER_LINK) | REGISTER_BIT(REGISTER_SP);
    register_set restored = 0;
    for (uint64_t at = pc - INSTRUCTION_SIZE; pc - at < LONGEST_EDGE; at -= INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, at);
        if (!drops_frame(&one) && !is_hint(instruction_word(code, at)))
            break;
        restored |= one.written;
    }
    bool has_moved = restored & (REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP));
    for (struct machine_state state = machine_at(pc); has_moved && state.pc - pc < LONGEST_EDGE;) {
        struct instruction one = instruction_at(code, state.pc);
        struct rule found;
        if (one.operation == OP_RETURN || (one.operation == OP_JUMP && (restored & both) == both)) {
            if (!machine_rule_before(&state, REGISTER_LINK, &found))
                return false;
            found.inferred = false; /* it only mends the table */
            *rule = found;
            return true;
        }
        if (!drops_frame(&one) && !is_hint(instruction_word(code, state.pc)))
            break;
        restored |= one.written;
        machine_apply(&state, &one);
    }
    return false;
}

/* Whether the code loads the stack pointer, from the pc on in one direction. */
static bool meets_switch(const struct code_reader *code, struct range function, uint64_t pc,
                         int direction)
{
    bool is_guess = function.start == function.end;
    for (uint64_t at = direction < 0 ? pc + direction : pc; at - pc + NEAR < UINT64_C(2) * NEAR;
         at += direction) {
        struct instruction one = instruction_at(code, at);
        if (is_guess ? instruction_ends_run(&one) : !range_holds(function, at))
            break;
        if (loads_sp(&one))
            return true;
    }
    return false;
}

/* The last step of a throw puts the catcher's registers in its own slots, and then moves sp. */
static bool is_installing_catcher(const struct code_reader *code, uint64_t pc)
{
    for (unsigned steps = 0; steps < NEAR / INSTRUCTION_SIZE; steps++) {
        struct instruction one = instruction_at(code, pc);
        if (one.operation == OP_ADD_REGISTER && one.to == REGISTER_SP)
            return true;
        pc = one.operation == OP_JUMP ? one.target : pc + INSTRUCTION_SIZE;
        if (one.operation == OP_RETURN || one.operation == OP_TRAP || one.operation == OP_BRANCH)
            break;
    }
    return false;
}

/* __builtin_longjmp() loads both frame registers and jumps, in the midst of a compiled function. */
static bool is_leaping(const struct code_reader *code, uint64_t pc)
{
    for (uint64_t end = pc; end - pc < LONGEST_LEAP; end += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, end);
        if (one.operation != OP_JUMP || one.target)
            continue;
        for (uint64_t at = end - LONGEST_LEAP; at != end; at += INSTRUCTION_SIZE) {
            one = instruction_at(code, at);
            if (loads_sp(&one))
                return true;
        }
    }
    return false;
}

static bool is_in_flux(const struct code_reader *code, struct range function, site_key key,
                       const struct rule *rule)
{
    uint64_t pc = key_pc(key);
    if (rule->passes_exception && is_installing_catcher(code, pc))
        return true;
    if (!key_is_return(key) && is_leaping(code, pc))
        return true;
    /* Compilers load it to drop an array of variable length, in frames that do not go by it. */
    bool goes_by_fp =
        rule->kind == RULE_GENERAL
            ? rule->general->cfa.count && rule->general->cfa.ops->number == REGISTER_FP
            : rule->kind != RULE_NONE && rule->base == REGISTER_FP;
    bool is_compiled = function.end - function.start > UINT64_C(2) * NEAR;
    for (uint64_t at = function.start; !is_compiled && at < function.end; at += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, at);
        is_compiled = one.operation == OP_ADD && one.to == REGISTER_FP && one.from == REGISTER_SP;
    }
    return !goes_by_fp && !is_compiled &&
           (meets_switch(code, function, pc, -INSTRUCTION_SIZE) ||
            (!key_is_return(key) && meets_switch(code, function, pc, INSTRUCTION_SIZE)));
}

bool switch_may_be_near(const struct code_reader *code, site_key key)
{
    uint64_t pc = key_pc(key);
    for (uint64_t at = pc - NEAR; at != pc + NEAR; at += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, at);
        if (loads_sp(&one) || (one.operation == OP_ADD_REGISTER && one.to == REGISTER_SP))
            return true;
        if (at + INSTRUCTION_SIZE == pc && !key_is_return(key) &&
            (builds_frame(&one) || drops_frame(&one) || is_hint(instruction_word(code, at))))
            return true;
    }
    return false;
}

bool switch_rule(const struct code_reader *code, struct range function, site_key key,
                 struct rule *rule)
{
    if (is_in_flux(code, function, key, rule)) {
        rule_clear(rule);
        rule->kind = RULE_IN_FLUX;
        return true;
    }
    if (key_is_return(key) || rule->kind == RULE_NONE)
        return false;
    struct rule mended;
    bool is_frameless = rule->kind == RULE_LINKED && rule->base == REGISTER_SP && !rule->offset;
    if (!(is_frameless ? correct_prologue : correct_epilogue)(code, key_pc(key), &mended))
        return false;
    rule_clear(rule);
    *rule = mended;
    return true;
}

/* A hook is returned into, so x30 is of no use to it, and it gets another from a call's result. */
bool arch_is_return_hook(const struct code_reader *code, struct range function)
{
    for (uint64_t pc = function.start; pc < MIN(function.end, function.start + NEAR);
         pc += INSTRUCTION_SIZE) {
        struct instruction one = instruction_at(code, pc);
        if (one.operation == OP_ADD && one.to == REGISTER_LINK && one.from == REGISTER_RESULT)
            return true;
    }
    return false;
}
