#include "arch/aarch64/emulate.h"

#include "unwind/infer.h"

enum {
    MAX_OFFSET = 1 << 29
};

static const struct value unknown = {UNKNOWN};

struct machine_state machine_at(uint64_t pc)
{
    struct machine_state state = {pc};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        state.registers[number].symbol = number;
    return state;
}

static struct value value_in(const struct machine_state *state, unsigned number)
{
    return number < GENERAL_REGISTERS ? state->registers[number]
           : number == ZERO_REGISTER  ? (struct value){CONSTANT}
                                      : unknown;
}

static struct value plus(struct value value, int64_t amount)
{
    int64_t sum = value.offset + amount;
    if (amount == 0)
        return value;
    return value.loaded || value.symbol == UNKNOWN || sum > MAX_OFFSET || sum < -MAX_OFFSET
               ? unknown
               : (struct value){value.symbol, .offset = (int32_t)sum};
}

static bool is_place(struct value address)
{
    return value_is_from(address, REGISTER_SP) || value_is_from(address, REGISTER_FP);
}

static const struct slot *slot_at(const struct machine_state *state, struct value address)
{
    for (unsigned i = 0; i < state->slot_count; i++)
        if (value_equal(state->slots[i].address, address))
            return &state->slots[i];
    return NULL;
}

struct value machine_load(const struct machine_state *state, struct value address)
{
    const struct slot *slot = slot_at(state, address);
    if (slot)
        return slot->content;
    return is_place(address) && !state->has_missed_store
               ? (struct value){address.symbol, true, address.offset}
               : unknown;
}

/* Only the registers that a caller needs back get slots, since no others are loaded into those. */
static void store(struct machine_state *state, struct value address, unsigned size, unsigned number)
{
    if (!is_place(address))
        return;
    for (struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (slot->address.symbol == address.symbol &&
            slot->address.offset < address.offset + (int32_t)size &&
            address.offset < slot->address.offset + WORD_SIZE)
            slot->content = unknown;
    struct slot *slot = (struct slot *)slot_at(state, address);
    if (!slot && (number < A64_FIRST_SAVED || number > REGISTER_LINK))
        return;
    if (!slot && state->slot_count < MAX_SLOTS)
        slot = &state->slots[state->slot_count++];
    if (slot)
        *slot = (struct slot){address, value_in(state, number)};
    state->has_missed_store |= !slot;
}

static void set(struct machine_state *state, unsigned number, struct value value)
{
    if (number < GENERAL_REGISTERS)
        state->registers[number] = value;
}

void machine_apply(struct machine_state *state, const struct instruction *one)
{
    struct value from = value_in(state, one->from), other = value_in(state, one->other), data[2];
    unsigned count = one->count;
    for (unsigned i = 0; i < count; i++) {
        struct value address = plus(from, one->amount + (int64_t)i * one->size);
        data[i] = machine_load(state, address);
        if (one->operation == OP_STORE)
            store(state, address, one->size, one->data[i]);
    }
    register_set written =
        one->operation == OP_CALL ? ~(CALLEE_SAVED | REGISTER_BIT(REGISTER_SP)) : one->written;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (written & REGISTER_BIT(number))
            state->registers[number] = unknown;

    if (one->operation == OP_ADD)
        set(state, one->to, plus(from, one->amount));
    else if (one->operation == OP_ADD_REGISTER && value_is_from(other, CONSTANT))
        set(state, one->to, plus(from, other.offset * one->amount));
    else if (one->operation == OP_CONSTANT)
        set(state, one->to, plus((struct value){CONSTANT}, one->amount));
    for (unsigned i = 0; one->operation == OP_LOAD && i < count; i++)
        set(state, one->data[i], data[i]);
    if (one->advance)
        set(state, one->from, plus(from, one->advance));
    state->pc += INSTRUCTION_SIZE;
}

static bool forget_unless(struct value *value, struct value other)
{
    bool changes = value->symbol != UNKNOWN && !value_equal(*value, other);
    if (changes)
        *value = unknown;
    return changes;
}

bool machine_merge(struct machine_state *state, const struct machine_state *other)
{
    bool changed = false;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        changed |= forget_unless(&state->registers[number], other->registers[number]);
    for (struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        changed |= forget_unless(&slot->content, machine_load(other, slot->address));
    return changed;
}

/* Where a register's first value is saved, from the first stack pointer; or 0. */
static int32_t saved_at(const struct machine_state *state, unsigned number)
{
    struct value sp = state->registers[REGISTER_SP];
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (value_equal(slot->content, (struct value){number}) &&
            value_is_from(slot->address, REGISTER_SP) && slot->address.offset < 0 &&
            !(value_is_from(sp, REGISTER_SP) && slot->address.offset < sp.offset))
            return slot->address.offset;
    return 0;
}

static bool is_unchanged(const struct machine_state *state, unsigned number)
{
    return value_equal(state->registers[number], (struct value){number});
}

struct rule machine_rule(const struct machine_state *state)
{
    unsigned base = REGISTER_SP;
    while (base >= A64_FIRST_SAVED && !value_is_from(state->registers[base], REGISTER_SP))
        base--;
    int32_t link = saved_at(state, REGISTER_LINK);
    if (base < A64_FIRST_SAVED || (!link && !is_unchanged(state, REGISTER_LINK)))
        return (struct rule){RULE_NONE};
    struct rule rule = {link ? RULE_OFFSET : RULE_LINKED, base, .inferred = true,
                        .offset = -state->registers[base].offset};
    rule.return_shift = link - RETURN_SLOT;
    for (unsigned number = A64_FIRST_SAVED; number <= REGISTER_FP; number++) {
        int32_t place = saved_at(state, number);
        if (!(place && rule_add_saved(&rule, number, place)) && !is_unchanged(state, number))
            rule.lost_mask |= REGISTER_BIT(number);
    }
    return rule;
}

/* Whether the value was loaded from the frame that the rule describes. */
static bool is_in_frame(struct value value, const struct rule *rule)
{
    return value.loaded && value.symbol == rule->base && value.offset < rule->offset &&
           (rule->base != REGISTER_SP || value.offset >= 0);
}

bool machine_rule_before(const struct machine_state *state, unsigned link, struct rule *rule)
{
    struct value sp = state->registers[REGISTER_SP], pc = value_in(state, link);
    if (!is_place(sp) || sp.offset < 0)
        return false;
    struct rule found = {RULE_LINKED, sp.symbol, .inferred = true, .offset = sp.offset};
    if (is_in_frame(pc, &found)) {
        found.kind = RULE_OFFSET;
        found.return_shift = pc.offset - sp.offset - RETURN_SLOT;
    } else if (!value_equal(pc, (struct value){REGISTER_LINK})) {
        return false;
    }
    for (unsigned number = A64_FIRST_SAVED; number <= REGISTER_FP; number++) {
        struct value value = state->registers[number];
        if (!is_unchanged(state, number) &&
            !(is_in_frame(value, &found) &&
              rule_add_saved(&found, number, value.offset - sp.offset)))
            found.lost_mask |= REGISTER_BIT(number);
    }
    *rule = found;
    return true;
}
