#include "arch/x86_64/emulate.h"

#include <glib.h>

static const struct value unknown = {.symbol = NO_SYMBOL};

/* Offsets stay far enough from overflow that rules can add and subtract them freely. */
enum {
    MAX_OFFSET = 1 << 29
};

void emulator_init(struct emulator *emulator, const struct code_reader *code)
{
    *emulator = (struct emulator){.code = code, .lowest = UINT64_MAX};
    ZydisDecoderInit(&emulator->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

struct machine_state machine_at(uint64_t pc)
{
    struct machine_state state = {.pc = pc};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        state.registers[number].symbol = number;
    return state;
}

static struct value plus(struct value value, int64_t amount)
{
    if (value.symbol == NO_SYMBOL || amount < -MAX_OFFSET || amount > MAX_OFFSET ||
        ABS(value.offset + amount) > MAX_OFFSET)
        return unknown;
    value.offset += (int32_t)amount;
    return value;
}

/* The DWARF number of the general register that holds this one, or -1. */
static int register_number(ZydisRegister name)
{
    static const int8_t numbers[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP,
                                     X86_RSI, X86_RDI, X86_R8,  X86_R9,  X86_R10, X86_R11,
                                     X86_R12, X86_R13, X86_R14, X86_R15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? numbers[whole - ZYDIS_REGISTER_RAX]
               : -1;
}

const struct slot *machine_slot_at(const struct machine_state *state, struct value address)
{
    for (unsigned i = 0; i < state->slot_count; i++)
        if (value_equal(state->slots[i].address, address))
            return &state->slots[i];
    return NULL;
}

static struct value load(const struct machine_state *state, struct value address)
{
    const struct slot *slot = machine_slot_at(state, address);
    if (slot)
        return slot->content;
    if (address.loaded || address.symbol >= GENERAL_REGISTERS)
        return unknown;
    return (struct value){.symbol = address.symbol, .place = address.offset, .loaded = true};
}

static bool is_worth_a_slot(struct value value)
{
    return value.symbol < GENERAL_REGISTERS && !value.loaded &&
           (REGISTER_BIT(value.symbol) & (CALLEE_SAVED | REGISTER_BIT(REGISTER_SP)));
}

static void store(struct machine_state *state, struct value address, struct value content)
{
    const struct slot *old = machine_slot_at(state, address);
    if (old)
        state->slots[old - state->slots] = state->slots[--state->slot_count];
    bool is_kept = state->keeps_any_value
                       ? value_is_from(address, state->registers[REGISTER_SP].symbol)
                       : address.symbol != NO_SYMBOL && is_worth_a_slot(content);
    if (is_kept && state->slot_count < MAX_SLOTS)
        state->slots[state->slot_count++] = (struct slot){address, content};
}

static struct value address_of(const struct machine_state *state,
                               const ZydisDecodedOperand *operand)
{
    int base = register_number(operand->mem.base);
    if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return unknown;
    return plus(state->registers[base], operand->mem.disp.value);
}

static struct value read_operand(const struct machine_state *state,
                                 const ZydisDecodedOperand *operand)
{
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(state, address_of(state, operand));
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        int number = register_number(operand->reg.value);
        return number < 0 ? unknown : state->registers[number];
    }
    return unknown;
}

static void write_operand(struct machine_state *state, const ZydisDecodedOperand *operand,
                          struct value value)
{
    if (operand->size != 64)
        value = unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        store(state, address_of(state, operand), value);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        int number = register_number(operand->reg.value);
        if (number >= 0)
            state->registers[number] = value;
    }
}

static void push(struct machine_state *state, struct value value)
{
    state->registers[REGISTER_SP] = plus(state->registers[REGISTER_SP], -WORD_SIZE);
    struct value sp = state->registers[REGISTER_SP];
    store(state, sp, value);
    if (state->keeps_any_push && state->slot_count < MAX_SLOTS && !machine_slot_at(state, sp))
        state->slots[state->slot_count++] = (struct slot){sp, value};
}

void machine_push(struct machine_state *state)
{
    push(state, unknown);
}

static struct value pop(struct machine_state *state)
{
    struct value sp = state->registers[REGISTER_SP], value = load(state, sp);
    store(state, sp, unknown);
    state->registers[REGISTER_SP] = plus(sp, WORD_SIZE);
    return value;
}

static void apply(struct machine_state *state, const ZydisDecodedInstruction *instruction,
                  const ZydisDecodedOperand *operands)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    bool adds_constant = (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
                         operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (adds_constant) {
        int64_t amount = (int32_t)operands[1].imm.value.s;
        struct value old = read_operand(state, &operands[0]);
        write_operand(state, &operands[0],
                      plus(old, mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        write_operand(state, &operands[0], read_operand(state, &operands[1]));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        write_operand(state, &operands[0], address_of(state, &operands[1]));
    } else if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        push(state, read_operand(state, &operands[0]));
    } else if (mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        push(state, unknown);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        write_operand(state, &operands[0], pop(state));
    } else if (mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        pop(state);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        state->registers[REGISTER_SP] = state->registers[REGISTER_FP];
        state->registers[REGISTER_FP] = pop(state);
    } else {
        for (unsigned i = 0; i < instruction->operand_count; i++)
            if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                write_operand(state, &operands[i], unknown);
    }
}

static enum flow follow_call(struct machine_state *state)
{
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (number != REGISTER_SP && !(CALLEE_SAVED & REGISTER_BIT(number)))
            state->registers[number] = unknown;
    return FLOW_CALL;
}

static enum flow follow_jump(const struct machine_state *state, const ZydisDecodedOperand *operand,
                             enum flow flow, uint64_t *target)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        *target = state->pc + operand->imm.value.u;
        return flow;
    }
    bool through_global =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
    return through_global ? FLOW_RETURN : FLOW_LOST;
}

static bool fetch(struct emulator *emulator, uint64_t pc, ZydisDecodedInstruction *instruction,
                  ZydisDecodedOperand *operands)
{
    uint64_t at = pc - emulator->page_start;
    if (at >= emulator->page_size || emulator->page_size - at < MAX_INSTRUCTION_SIZE) {
        const struct code_reader *code = emulator->code;
        emulator->page_start = pc;
        emulator->page_size = code->read(code->context, pc, emulator->page, sizeof emulator->page);
        at = 0;
    }
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&emulator->decoder, emulator->page + at,
                                             emulator->page_size - at, instruction, operands)))
        return false;
    emulator->lowest = MIN(emulator->lowest, pc);
    emulator->highest = MAX(emulator->highest, pc + instruction->length);
    return true;
}

enum flow emulate(struct emulator *emulator, struct machine_state *state, uint64_t *target)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct effects *effects = &emulator->last;
    *effects = (struct effects){ZYDIS_MNEMONIC_INVALID};
    if (!fetch(emulator, state->pc, &instruction, operands))
        return FLOW_LOST;
    state->pc += instruction.length;
    effects->mnemonic = instruction.mnemonic;

    switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        follow_jump(state, &operands[0], FLOW_CALL, target);
        return follow_call(state);
    case ZYDIS_MNEMONIC_RET:
        effects->destination = load(state, state->registers[REGISTER_SP]);
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        effects->destination = read_operand(state, &operands[0]);
        return follow_jump(state, &operands[0], FLOW_JUMP, target);
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_LOST;
    default:
        break;
    }
    effects->has_stored = instruction.operand_count_visible > 0 &&
                          operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                          (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
    if (effects->has_stored)
        effects->stored_at = address_of(state, &operands[0]);
    apply(state, &instruction, operands);
    /* A realigned stack pointer gets a name, so that what is stored relative to it can be found. */
    if (state->registers[REGISTER_SP].symbol == NO_SYMBOL)
        state->registers[REGISTER_SP] =
            (struct value){.symbol = GENERAL_REGISTERS + (state->pc & INT32_MAX)};
    if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR &&
        instruction.operand_count_visible > 0)
        return follow_jump(state, &operands[0], FLOW_BRANCH, target);
    return FLOW_NEXT;
}

bool machine_merge(struct machine_state *state, const struct machine_state *other)
{
    bool changed = false;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        struct value *value = &state->registers[number];
        if (value->symbol != NO_SYMBOL && !value_equal(*value, other->registers[number])) {
            *value = unknown;
            changed = true;
        }
    }
    for (unsigned i = state->slot_count; i-- > 0;) {
        const struct slot *theirs = machine_slot_at(other, state->slots[i].address);
        if (!theirs || !value_equal(theirs->content, state->slots[i].content)) {
            state->slots[i] = state->slots[--state->slot_count];
            changed = true;
        }
    }
    return changed;
}
