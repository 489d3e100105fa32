/*
 * Erlang code runs with rsp on its process's stack, and calls with `call`. To enter C it saves rsp,
 * in rbp or in the process, and points it just below the scheduler's array of arguments.
 */
#include "arch/x86_64/decoder.h"
#include "base/cursor.h"
#include "runtimes/beam/frames.h"

enum {
    ARGUMENTS = X86_RBX,
    PROCESS = X86_R13,
    SAVED_SP = X86_RBP,

    MOST_BELOW_ARGUMENTS = 512,
    MAX_FUNCTION = 4 << 20,
    MAX_TABLE = 1024,
    MAX_TABLE_READS = 256,
    MAX_SEARCH = 512,
};

static size_t read_process(void *process, uint64_t address, void *bytes, size_t size)
{
    return process_read(process, address, bytes, size);
}

static size_t read_excerpt(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct excerpt *code = context;
    struct cursor rest = cursor_after(cursor_of(code->bytes, code->size), address - code->start);
    size = MIN(size, rest.left);
    cursor_copy(&rest, bytes, size);
    return size;
}

static bool is(const struct decoded *one, ZydisMnemonic mnemonic)
{
    return one->instruction.mnemonic == mnemonic;
}

static bool sets(const struct decoded *one, ZydisMnemonic mnemonic, int number)
{
    return is(one, mnemonic) && x86_register(&one->operands[0]) == number;
}

static int base_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? x86_register_number(operand->mem.base) : -1;
}

/* What an operand that is relative to the instruction stands for, or 0. */
static uint64_t target_of(const struct decoded *one, int index)
{
    const ZydisDecodedOperand *operand = &one->operands[index];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
        return one->end + operand->imm.value.u;
    bool is_relative =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
    return is_relative ? one->end + operand->mem.disp.value : 0;
}

static uint64_t jump_target(const struct decoded *one)
{
    ZydisInstructionCategory category = one->instruction.meta.category;
    bool jumps = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
    return jumps && one->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? target_of(one, 0) : 0;
}

static bool runs_on(const struct decoded *one)
{
    return !is(one, ZYDIS_MNEMONIC_JMP) && !is(one, ZYDIS_MNEMONIC_RET) &&
           !is(one, ZYDIS_MNEMONIC_UD2);
}

bool beam_find_fields(const struct process *process, struct range scheduler,
                      struct beam_fields *fields)
{
    struct code_reader reader = {read_process, (void *)process};
    struct decoded one = {.end = scheduler.start};
    fields->stack_top = 0;
    for (int i = 0; i < MAX_SEARCH && one.end < scheduler.end && x86_decode(&reader, one.end, &one);
         i++) {
        if (!is(&one, ZYDIS_MNEMONIC_MOV) || base_of(&one.operands[1]) != PROCESS)
            continue;
        if (x86_register(&one.operands[0]) == REGISTER_SP) {
            fields->stack_top = one.operands[1].mem.disp.value;
        } else if (fields->stack_top && x86_register(&one.operands[0]) == X86_RAX) {
            fields->resume_at = one.operands[1].mem.disp.value;
            return true;
        }
    }
    return false;
}

uint64_t beam_find_variable(const struct process *process, uint64_t function)
{
    struct code_reader reader = {read_process, (void *)process};
    struct decoded one = {.end = function};
    for (int i = 0; i < 8 && x86_decode(&reader, one.end, &one); i++)
        if (is(&one, ZYDIS_MNEMONIC_MOV) && target_of(&one, 1))
            return target_of(&one, 1);
    return 0;
}

/* At the start of an instruction. */
struct state {
    int32_t depth;
    bool is_reached, is_in_c;
};

struct sweep {
    const struct process *process;
    struct range body;
    struct state *states; /* for each byte */
    uint64_t table;       /* the address last taken */
    unsigned table_reads;
};

static void apply(const struct decoded *one, struct state *state)
{
    const ZydisDecodedOperand *source = &one->operands[1];
    uint32_t amount = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? source->imm.value.u : 0;
    uint32_t depth = state->depth;
    if (sets(one, ZYDIS_MNEMONIC_LEA, REGISTER_SP) && base_of(source) == ARGUMENTS)
        state->is_in_c = true;
    else if (sets(one, ZYDIS_MNEMONIC_MOV, REGISTER_SP))
        state->is_in_c = false;
    else if (state->is_in_c)
        return;
    else if (sets(one, ZYDIS_MNEMONIC_LEA, REGISTER_SP))
        depth -= source->mem.disp.value;
    else if (sets(one, ZYDIS_MNEMONIC_SUB, REGISTER_SP))
        depth += amount;
    else if (sets(one, ZYDIS_MNEMONIC_ADD, REGISTER_SP))
        depth -= amount;
    else if (is(one, ZYDIS_MNEMONIC_PUSH))
        depth += WORD_SIZE;
    else if (is(one, ZYDIS_MNEMONIC_POP))
        depth -= WORD_SIZE;
    else if (is(one, ZYDIS_MNEMONIC_LEAVE))
        depth = 0;
    state->depth = (int32_t)depth;
}

static void reach(struct sweep *sweep, const struct decoded *from, uint64_t to, struct state state)
{
    if (to >= from->end && to < sweep->body.end)
        sweep->states[to - sweep->body.start] = state;
}

/* It may run on into a later jump's table, whose cases that jump will then put right. */
static void reach_cases(struct sweep *sweep, const struct decoded *jump, struct state state)
{
    uint64_t cases[MAX_TABLE];
    uint64_t at = sweep->table;
    while (sweep->table_reads++ < MAX_TABLE_READS) {
        size_t count = process_read(sweep->process, at, cases, sizeof cases) / WORD_SIZE, i = 0;
        for (; i < count && range_holds(sweep->body, cases[i]); i++)
            reach(sweep, jump, cases[i], state);
        if (i < MAX_TABLE)
            return;
        at += sizeof cases;
    }
}

static void pass_on(struct sweep *sweep, const struct decoded *one, struct state state)
{
    apply(one, &state);
    reach(sweep, one, jump_target(one), state);
    if (is(one, ZYDIS_MNEMONIC_JMP) && sweep->table && base_of(&one->operands[0]) >= 0)
        reach_cases(sweep, one, state);
    sweep->table = is(one, ZYDIS_MNEMONIC_LEA) ? target_of(one, 1) : 0;
    /* A call that raises never comes back, so a jump to what follows it knows better. */
    if (runs_on(one) && one->end < sweep->body.end &&
        !sweep->states[one->end - sweep->body.start].is_reached)
        reach(sweep, one, one->end, state);
}

static void note_depth(GArray *depths, const struct decoded *one, int32_t bytes)
{
    struct beam_depth *last =
        depths->len ? &g_array_index(depths, struct beam_depth, depths->len - 1) : NULL;
    if (last)
        last->range.end = MIN(last->range.end, one->start);
    if (last && last->range.end == one->start && last->bytes == bytes)
        last->range.end = one->end;
    else
        g_array_append_val(depths, ((struct beam_depth){{one->start, one->end}, bytes}));
}

/* One pass is enough, since only loops jump backwards. */
GArray *beam_find_depths(const struct process *process, struct range body)
{
    size_t size = body.end - body.start;
    g_autofree uint8_t *bytes =
        size <= MAX_FUNCTION ? process_copy(process, body.start, size) : NULL;
    if (!bytes)
        return NULL;
    struct excerpt code = {body.start, size, bytes};
    g_autofree struct state *states = g_new0(struct state, size);
    struct sweep sweep = {process, body, states};
    GArray *depths = g_array_new(FALSE, FALSE, sizeof(struct beam_depth));
    states[0].is_reached = true;
    for (size_t i = 0; i < size; i++) {
        struct decoded one;
        if (!states[i].is_reached ||
            !x86_decode(&(struct code_reader){read_excerpt, &code}, body.start + i, &one))
            continue;
        note_depth(depths, &one, states[i].depth);
        pass_on(&sweep, &one, states[i]);
    }
    return depths;
}

enum outcome beam_is_on_scheduler_stack(const struct frame_state *frame, bool *answer)
{
    uint64_t arguments = 0;
    enum outcome outcome = frame_register(frame, ARGUMENTS, &arguments);
    *answer = arguments - frame->registers.value[REGISTER_SP] <= MOST_BELOW_ARGUMENTS;
    return outcome;
}

/* Every way on from here goes back to the process's stack alike, so any will do. */
enum beam_keeper beam_find_keeper(const struct process *process, uint64_t pc)
{
    struct code_reader reader = {read_process, (void *)process};
    struct decoded one;
    for (int i = 0; i < MAX_SEARCH && x86_decode(&reader, pc, &one); i++) {
        if (sets(&one, ZYDIS_MNEMONIC_MOV, REGISTER_SP) && base_of(&one.operands[1]) == PROCESS)
            return KEEPER_PROCESS;
        if (sets(&one, ZYDIS_MNEMONIC_MOV, REGISTER_SP))
            return x86_register(&one.operands[1]) == SAVED_SP ? KEEPER_REGISTER : KEEPER_UNKNOWN;
        pc = runs_on(&one) ? one.end : jump_target(&one);
    }
    return KEEPER_UNKNOWN;
}

enum outcome beam_ask_keeper(const struct frame_state *frame, enum beam_keeper keeper,
                             uint64_t *value)
{
    static const int registers[] = {
        [KEEPER_SP] = REGISTER_SP, [KEEPER_REGISTER] = SAVED_SP, [KEEPER_PROCESS] = PROCESS};
    return keeper == KEEPER_UNKNOWN ? OUTCOME_NO_RULE
                                    : frame_register(frame, registers[keeper], value);
}
