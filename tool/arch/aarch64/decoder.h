/* What an instruction does to the flow and to the general registers. Each is one aligned word. */
#pragma once

#include "arch/arch.h"

enum {
    ZERO_REGISTER = REGISTER_COUNT, /* number 31, where that is not the stack pointer */
    NO_DATA,                        /* a vector register, or part of a general one */
};

#define SUPERVISOR_CALL UINT32_C(0xd4000001)

enum operation {
    OP_OTHER,
    OP_ADD,          /* to = from + amount */
    OP_ADD_REGISTER, /* to = from + other * amount, which is 1 or -1 */
    OP_CONSTANT,     /* to = amount */
    OP_ADDRESS,      /* to = target */
    OP_LOAD,
    OP_STORE,
    OP_CALL,   /* to `target` or, if that is 0, through `from` */
    OP_JUMP,   /* likewise */
    OP_BRANCH, /* to `target` or on */
    OP_RETURN, /* through `from` */
    OP_TRAP,   /* or nothing that could be read */
};

struct instruction {
    enum operation operation;
    uint8_t to, from, other;
    int64_t amount; /* of a load or store: from `from` to the place */
    uint64_t target;
    register_set written;

    /* Of a load or store. */
    uint8_t data[2], count, size;
    int32_t advance; /* what is then added to `from` */
};

/* 0, which is a trap, if it cannot be read. */
uint32_t instruction_word(const struct code_reader *code, uint64_t address);

struct instruction instruction_decode(uint32_t word, uint64_t address);

static inline struct instruction instruction_at(const struct code_reader *code, uint64_t address)
{
    return instruction_decode(instruction_word(code, address), address);
}

static inline bool instruction_ends_run(const struct instruction *one)
{
    return one->operation == OP_JUMP || one->operation == OP_RETURN || one->operation == OP_TRAP;
}

/* Whether the two instructions here make that system call. */
bool makes_system_call(const struct code_reader *code, uint64_t address, long number);
