/*
 * Follows what instructions do to the stack pointer and the saved registers, without running them.
 * Values are symbolic: "what rbx held where we began, plus 8". Anything else is unknown.
 */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

enum {
    GENERAL_REGISTERS = 16,
    MAX_SLOTS = 16,
    CODE_PAGE_SIZE = 1024,
};

/* A symbol is a register's number (its first value), or names the result of one instruction. */
#define NO_SYMBOL UINT32_MAX

/* symbol + offset, or, when `loaded`, *(symbol + place) + offset as memory was where we began. */
struct value {
    uint32_t symbol;
    int32_t offset;
    int32_t place;
    bool loaded;
};

struct slot {
    struct value address, content;
};

struct machine_state {
    uint64_t pc;
    struct value registers[GENERAL_REGISTERS];
    struct slot slots[MAX_SLOTS];
    unsigned slot_count;
    bool keeps_any_value; /* on the stack, and not only those that a caller needs back */
    bool keeps_any_push;  /* likewise, but only of those that are pushed */
};

enum flow {
    FLOW_NEXT,
    FLOW_CALL,   /* to `target`, if it is direct; the state is that after its return */
    FLOW_BRANCH, /* to `target` or on */
    FLOW_JUMP,   /* to `target` */
    FLOW_RETURN, /* or a jump through a global, which is a tail call */
    FLOW_LOST,   /* a trap, a computed jump or no instruction */
};

/* What one instruction did that leaves no mark on the state. */
struct effects {
    ZydisMnemonic mnemonic;
    bool has_stored; /* through an operand, so a push does not count */
    struct value stored_at;
    struct value destination; /* of a return, or of a jump that is not direct */
};

struct emulator {
    const struct code_reader *code;
    ZydisDecoder decoder;
    struct effects last;
    uint64_t lowest, highest; /* the instructions seen so far */
    uint64_t page_start;
    size_t page_size;
    uint8_t page[CODE_PAGE_SIZE];
};

void emulator_init(struct emulator *emulator, const struct code_reader *code);
struct machine_state machine_at(uint64_t pc);

/* Applies the instruction at the state's pc, and moves the pc past it. */
enum flow emulate(struct emulator *emulator, struct machine_state *state, uint64_t *target);

/* Pushes a word of which nothing is known. */
void machine_push(struct machine_state *state);

/* Keeps in `state` only what `other` agrees with. Returns whether that changed it. */
bool machine_merge(struct machine_state *state, const struct machine_state *other);

const struct slot *machine_slot_at(const struct machine_state *state, struct value address);

static inline bool value_equal(struct value one, struct value other)
{
    return one.symbol == other.symbol && one.offset == other.offset && one.loaded == other.loaded &&
           one.place == other.place;
}

/* Whether the value is that symbol plus a constant. */
static inline bool value_is_from(struct value value, uint32_t symbol)
{
    return value.symbol == symbol && symbol != NO_SYMBOL && !value.loaded;
}
