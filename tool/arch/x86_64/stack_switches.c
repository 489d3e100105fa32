/*
 * A function is run from its entry along every branch, once with its own stack pointer and once
 * with another's. Many that load the stack pointer only make room, or borrow a stack for one call.
 * Those keep the old value at hand and come back to it, and their rules are left alone.
 */
#include "unwind/stack_switches.h"

#include "arch/x86_64/emulate.h"
#include "unwind/infer.h"

enum {
    NEAR = 320, /* bytes between a switch and the furthest instruction that it affects */
    MAX_STEPS = 8192,
    MAX_STORES = 4,
    MAX_REALIGNMENTS = 8,
};

struct path {
    struct machine_state state;
    uint32_t realigned[MAX_REALIGNMENTS]; /* the symbols of its own stack pointer, but the first */
    unsigned realigned_count;
    struct store {
        uint64_t end; /* of the instruction */
        struct value address;
    } stores[MAX_STORES];  /* the last few since any call, the latest first */
    uint64_t first_call;   /* its return address */
    uint64_t committed;    /* from here on it has not passed a way out, as far as is known */
    uint64_t switched;     /* the end of the instruction that loaded another's stack pointer */
    uint64_t overwrote;    /* the end of the first that stored into that stack beforehand */
    struct value borrowed; /* its stack pointer at a call after that */
    bool has_borrowed;
    bool is_resumable; /* it had saved its caller's registers by then */
    bool is_from_argument;
};

struct survey {
    struct emulator emulator;
    struct range function;
    uint64_t pc;
    GHashTable *visited;
    GQueue pending;
    struct path before, after; /* at the pc, with its own stack pointer and with another's */
    struct path departure;     /* one that does not come back; the nearest after the pc */
    bool comes_back, jumps_by_return, goes_on;
};

static bool is_own(const struct path *path, struct value value)
{
    bool found = value_is_from(value, REGISTER_SP);
    for (unsigned i = 0; i < path->realigned_count; i++)
        found |= value_is_from(value, path->realigned[i]);
    return found;
}

/* Whether its own stack pointer is where it could be had back after a call. */
static bool is_anchored(const struct path *path)
{
    const struct machine_state *state = &path->state;
    bool found = false;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        found |= (CALLEE_SAVED & REGISTER_BIT(number)) && is_own(path, state->registers[number]);
    for (unsigned i = 0; i < state->slot_count; i++)
        found |= is_own(path, state->slots[i].content) &&
                 state->slots[i].address.symbol == state->registers[REGISTER_SP].symbol;
    return found;
}

static bool has_same_base(struct value one, struct value other)
{
    one.offset = other.offset;
    return value_equal(one, other);
}

static void note_switch(struct path *path)
{
    const uint32_t arguments = REGISTER_BIT(X86_RDI) | REGISTER_BIT(X86_RSI) |
                               REGISTER_BIT(X86_RDX) | REGISTER_BIT(X86_RCX);
    const struct machine_state *state = &path->state;
    struct value sp = state->registers[REGISTER_SP];
    if (sp.symbol >= GENERAL_REGISTERS)
        sp = (struct value){NO_SYMBOL};
    path->switched = path->overwrote = state->pc;
    path->is_from_argument = sp.symbol != NO_SYMBOL && (arguments & REGISTER_BIT(sp.symbol));
    for (size_t i = 0; i < MAX_STORES && path->stores[i].end; i++)
        if (has_same_base(path->stores[i].address, sp))
            path->overwrote = path->stores[i].end;
    for (unsigned i = 0; i < state->slot_count; i++)
        path->is_resumable |= value_equal(state->slots[i].content, (struct value){REGISTER_FP});
}

static void note_effects(struct survey *survey, struct path *path)
{
    const struct effects *effects = &survey->emulator.last;
    struct value sp = path->state.registers[REGISTER_SP];
    if (effects->has_stored) {
        memmove(path->stores + 1, path->stores, sizeof path->stores - sizeof *path->stores);
        path->stores[0] = (struct store){path->state.pc, effects->stored_at};
    }
    if (is_own(path, sp)) {
        survey->comes_back |= path->switched != 0;
        path->switched = 0;
    } else if (!path->switched) {
        bool makes_room =
            effects->mnemonic == ZYDIS_MNEMONIC_AND || effects->mnemonic == ZYDIS_MNEMONIC_SUB;
        if (makes_room && path->realigned_count < MAX_REALIGNMENTS)
            path->realigned[path->realigned_count++] = sp.symbol;
        else
            note_switch(path);
    } else if (path->has_borrowed && !has_same_base(sp, path->borrowed)) {
        /* As in libffi, which moves its whole frame and says so in its table. */
        survey->comes_back = true;
    }
}

static void note_end(struct survey *survey, const struct path *path)
{
    ZydisMnemonic mnemonic = survey->emulator.last.mnemonic;
    struct value sp = path->state.registers[REGISTER_SP];
    bool returns = mnemonic == ZYDIS_MNEMONIC_RET;
    survey->jumps_by_return |= returns && value_equal(sp, (struct value){REGISTER_SP, -WORD_SIZE});
    if (!path->switched || (!returns && is_anchored(path)))
        return;
    survey->goes_on |= returns || mnemonic == ZYDIS_MNEMONIC_JMP;
    if (!survey->departure.switched ||
        path->switched - survey->pc < survey->departure.switched - survey->pc)
        survey->departure = *path;
}

static void add_path(struct survey *survey, const struct path *path, uint64_t pc)
{
    struct path *next = g_memdup2(path, sizeof *path);
    next->state.pc = pc;
    g_queue_push_tail(&survey->pending, next);
}

/* False if the path has come to an end. */
static bool advance(struct survey *survey, struct path *path)
{
    uint64_t start = path->state.pc, target = 0;
    enum flow flow = emulate(&survey->emulator, &path->state, &target);
    bool stays = range_holds(survey->function, target);
    note_effects(survey, path);
    if (flow == FLOW_CALL) {
        path->stores[0].end = 0;
        path->has_borrowed = path->switched;
        path->borrowed = path->state.registers[REGISTER_SP];
        path->first_call = path->first_call ?: path->state.pc;
    }
    /* A retpoline calls a label of its own, to have a return address to overwrite. */
    if (flow == FLOW_CALL && stays && target > path->state.pc && target - start < NEAR) {
        struct path inner = *path;
        machine_push(&inner.state);
        add_path(survey, &inner, target);
    }
    /* A branch in the last few instructions is the shadow stack's, and one after a call is not. */
    if (flow == FLOW_BRANCH && (!stays || !path->committed))
        path->committed = path->state.pc;
    if (flow == FLOW_BRANCH && stays)
        add_path(survey, path, target);
    if (flow == FLOW_JUMP)
        path->state.pc = target;
    if (flow != FLOW_RETURN && flow != FLOW_LOST && (flow != FLOW_JUMP || stays))
        return true;
    note_end(survey, path);
    return false;
}

static void follow(struct survey *survey, struct path *path)
{
    while (g_hash_table_size(survey->visited) < MAX_STEPS &&
           g_hash_table_add(survey->visited,
                            GSIZE_TO_POINTER(path->state.pc << 1 | (path->switched != 0)))) {
        if (path->state.pc == survey->pc)
            *(path->switched ? &survey->after : &survey->before) = *path;
        if (path->state.pc >= survey->function.end) {
            note_end(survey, path);
            return;
        }
        if (!advance(survey, path))
            return;
    }
}

static struct survey *survey_function(const struct code_reader *code, struct range function,
                                      uint64_t pc)
{
    struct survey *survey = g_new0(struct survey, 1);
    emulator_init(&survey->emulator, code);
    survey->function = function;
    survey->pc = pc;
    survey->visited = g_hash_table_new(NULL, NULL);
    add_path(survey, &(struct path){machine_at(0)}, function.start);
    for (struct path *path; (path = g_queue_pop_head(&survey->pending)); g_free(path))
        follow(survey, path);
    g_clear_pointer(&survey->visited, g_hash_table_unref);
    return survey;
}

static bool replace(struct rule *rule, struct rule better)
{
    rule_clear(rule);
    *rule = better;
    return true;
}

/* A table that finds the caller through a register or an expression has minded the switch. */
static bool table_knows_better(const struct rule *rule, const struct path *path)
{
    if (rule->kind == RULE_GENERAL)
        return rule->general->cfa.count > 1;
    return rule->kind == RULE_OFFSET && rule->base != REGISTER_SP &&
           (rule->base != REGISTER_FP || is_own(path, path->state.registers[REGISTER_FP]));
}

static bool rule_on_own_stack(const struct path *path, struct rule *rule)
{
    struct rule found = machine_rule(&path->state);
    if (found.kind == RULE_NONE || (rule->kind == RULE_GENERAL && table_knows_better(rule, path)))
        return false;
    if (rule->kind != RULE_OFFSET || rule->base != found.base || rule->offset != found.offset)
        return replace(rule, found);
    rule->lost_mask |= found.lost_mask & ~rule->saved_mask;
    return true;
}

/*
 * __builtin_eh_return loads the catcher's registers from the function's own slots. The calls that
 * come after the last chance to fail put them there.
 */
static bool is_overwritten(const struct survey *survey, const struct rule *rule)
{
    const struct path *departure = &survey->departure;
    return rule->passes_exception && survey->pc > departure->committed &&
           survey->pc < departure->overwrote;
}

static bool rule_before_switch(const struct survey *survey, site_key key, struct rule *rule)
{
    const struct path *departure = &survey->departure;
    if (survey->pc >= departure->overwrote && survey->pc < departure->switched)
        return replace(rule, (struct rule){RULE_IN_FLUX});
    if (is_overwritten(survey, rule)) {
        rule->kind = RULE_OVERWRITTEN;
        return true;
    }
    return !key_is_return(key) && !rule->passes_exception &&
           rule_on_own_stack(&survey->before, rule);
}

static bool rule_after_switch(const struct code_reader *code, const struct survey *survey,
                              site_key key, struct rule *rule)
{
    const struct path *path = &survey->after;
    if (table_knows_better(rule, path) && !rule->passes_exception)
        return false;
    if (!survey->goes_on && key_is_return(key))
        return replace(rule, (struct rule){RULE_ROOT});
    bool may_resume = path->is_resumable && !key_is_return(key) && !rule->passes_exception;
    return replace(rule, may_resume ? switch_resumed_rule(code, survey->function.start, survey->pc)
                                    : (struct rule){RULE_IN_FLUX});
}

bool switch_rule(const struct code_reader *code, struct range function, site_key key,
                 struct rule *rule)
{
    bool is_guess = function.start == function.end;
    if (is_guess)
        function = (struct range){arch_find_run(code, key_address(key)), key_address(key) + NEAR};
    if (!function.start)
        return false;
    g_autofree struct survey *survey = survey_function(code, function, key_pc(key));
    const struct path *departure = &survey->departure;
    /* From the middle of a function, its own stack pointer would seem to be another's. */
    if (!departure->switched || survey->comes_back || (is_guess && !departure->is_from_argument))
        return survey->jumps_by_return && rule->kind == RULE_OFFSET && !is_guess &&
               survey->before.state.pc && rule_on_own_stack(&survey->before, rule);
    if (survey->before.state.pc)
        return rule_before_switch(survey, key, rule);
    return survey->after.state.pc && rule_after_switch(code, survey, key, rule);
}

bool arch_is_return_hook(const struct code_reader *code, struct range function)
{
    g_autofree struct survey *survey = survey_function(code, function, 0);
    return survey->jumps_by_return;
}

/* Less the ways in which every compiler drops a frame. */
static bool may_load_sp(const uint8_t *bytes)
{
    enum {
        REX_W = 0x48,
        REX_R = 4,
        REX_B = 1,
        ADD_TO = 0x01,
        ADD_FROM = 0x03,
        XCHG = 0x87,
        MOV_TO = 0x89,
        MOV_FROM = 0x8b,
        LEA = 0x8d,
        XCHG_WITH_RAX = 0x94,
        SP = 4,
        FP = 5,
    };
    uint8_t rex = bytes[0], opcode = bytes[1];
    if ((rex & 0xf8) != REX_W)
        return false;
    unsigned reg = (bytes[2] >> 3 & 7) | (rex & REX_R ? 8 : 0);
    unsigned rm = (bytes[2] & 7) | (rex & REX_B ? 8 : 0);
    bool to_rm = bytes[2] >> 6 == 3 && rm == SP, to_reg = reg == SP;
    return (to_rm && (opcode == ADD_TO || opcode == XCHG || (opcode == MOV_TO && reg != FP))) ||
           (to_reg && (opcode == ADD_FROM || opcode == XCHG || opcode == MOV_FROM ||
                       (opcode == LEA && rm != SP && rm != FP))) ||
           (rex == REX_W && opcode == XCHG_WITH_RAX);
}

/* "push REGISTER; ret" or "mov REGISTER, (%rsp); ret", with the pc at either instruction. */
static bool may_jump_by_return(const uint8_t *at)
{
    enum {
        RET = 0xc3,
        PUSH = 0x50,
        MOV_SIZE = 4
    };
    const uint8_t *mov = at[0] == RET ? at - MOV_SIZE : at;
    return (at[0] == RET && (at[-1] & 0xf8) == PUSH) ||
           (mov[1] == 0x89 && mov[3] == 0x24 && mov[MOV_SIZE] == RET);
}

bool switch_may_be_near(const struct code_reader *code, site_key key)
{
    uint8_t bytes[2 * NEAR] = {0};
    uint64_t pc = key_pc(key);
    size_t before = NEAR;
    /* The code may begin less than that before the pc. */
    while (before > 0 &&
           code->read(code->context, pc - before, bytes + NEAR - before, before + NEAR) < before)
        before -= MAX(before / 4, 1);
    if (before == 0)
        code->read(code->context, pc, bytes + NEAR, NEAR);
    for (size_t at = 0; at + 3 <= sizeof bytes; at++)
        if (may_load_sp(bytes + at))
            return true;
    return !key_is_return(key) && may_jump_by_return(bytes + NEAR);
}
