/*
 * Follows what instructions do to the stack pointer and the saved registers, without running them.
 * Values are symbolic: "what x19 held where we began, plus 8". Anything else is unknown.
 */
#pragma once

#include "arch/aarch64/decoder.h"
#include "unwind/rule.h"

enum {
    GENERAL_REGISTERS = REGISTER_PC,
    MAX_SLOTS = 24,
    CONSTANT = ZERO_REGISTER, /* the symbols, beside the registers' numbers */
    UNKNOWN,
};

/* symbol + offset or, when `loaded`, the word that was at that address where we began. */
struct value {
    uint8_t symbol;
    bool loaded;
    int32_t offset;
};

struct machine_state {
    uint64_t pc;
    struct value registers[GENERAL_REGISTERS];
    struct slot {
        struct value address, content;
    } slots[MAX_SLOTS];
    unsigned slot_count;
    bool has_missed_store;
};

struct emulator {
    const struct code_reader *code;
};

static inline void emulator_init(struct emulator *emulator, const struct code_reader *code)
{
    emulator->code = code;
}

struct machine_state machine_at(uint64_t pc);

/* Applies the instruction, and moves the pc past it. After a call, the state is as it returns. */
void machine_apply(struct machine_state *state, const struct instruction *one);

struct value machine_load(const struct machine_state *state, struct value address);

/* Keeps in `state` only what `other` agrees with. Returns whether that changed it. */
bool machine_merge(struct machine_state *state, const struct machine_state *other);

/* The rule where we began, from a state that is about to return to the address in that register. */
bool machine_rule_before(const struct machine_state *state, unsigned link, struct rule *rule);

static inline bool value_equal(struct value one, struct value other)
{
    return one.symbol == other.symbol && one.offset == other.offset && one.loaded == other.loaded;
}

/* Whether the value is that symbol plus a constant. */
static inline bool value_is_from(struct value value, unsigned symbol)
{
    return value.symbol == symbol && !value.loaded;
}
