/* As much of the bytecode as tells what a call calls, and what runs next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum opcode {
    OP_LESS = 0,
    OP_LESS_OR_EQUAL = 2,
    OP_EQUAL = 4,
    OP_EQUAL_STRING = 6,
    OP_UNEQUAL_STRING,
    OP_TEST_AND_COPY = 12,
    OP_TEST = 14,
    OP_CHECK_TYPE = 16,
    OP_MOVE = 18,
    OP_NEGATE = 20,
    OP_LENGTH,
    OP_ARITHMETIC, /* three sets of five */
    OP_POWER = 37,
    OP_CONCATENATE,
    OP_STRING,
    OP_SHORT = 41,
    OP_NILS = 44,
    OP_GET_UPVALUE,
    OP_CLOSE = 50,
    OP_CLOSURE,
    OP_GET_GLOBAL = 54,
    OP_SET_GLOBAL,
    OP_GET,
    OP_GET_FIELD,
    OP_SET = 60,
    OP_SET_FIELD,
    OP_SET_MANY = 63,
    OP_SET_RAW,
    OP_CALL_MANY,
    OP_CALL,
    OP_TAIL_CALL_MANY,
    OP_TAIL_CALL,
    OP_CALL_ITERATOR,
    OP_NEXT,
    OP_VARARGS,
    OP_IS_NEXT,
    OP_RETURN_MANY,
    OP_RETURN,
    OP_FOR = 77,
    OP_FOR_AGAIN = 79, /* each of these three is followed by its interpreted and compiled forms */
    OP_ITERATE_AGAIN = 82,
    OP_LOOP = 85,
    OP_JUMP = 88, /* the last; any later one within a function is an operator on bits */
};

enum {
    COMPILED = 2, /* added to a loop's opcode, whose operand is then a trace's number */
    JUMP_BIAS = 0x8000,
};

struct instruction {
    uint8_t op, a, c, b;
};

static inline unsigned operand_d(struct instruction instruction)
{
    return instruction.b << 8 | instruction.c;
}

static inline bool is_call(struct instruction instruction)
{
    return instruction.op == OP_CALL || instruction.op == OP_CALL_MANY;
}

static inline bool is_tail_call(struct instruction instruction)
{
    return instruction.op == OP_TAIL_CALL || instruction.op == OP_TAIL_CALL_MANY;
}

/* Whether it sets slot A, and no other. */
static inline bool sets_one(struct instruction instruction)
{
    unsigned op = instruction.op;
    return (op >= OP_TEST_AND_COPY && op < OP_TEST) || (op >= OP_MOVE && op < OP_NILS) ||
           op == OP_GET_UPVALUE || (op >= OP_CLOSURE && op < OP_SET && op != OP_SET_GLOBAL) ||
           op > OP_JUMP;
}

/* Whether it may set any slot from A on. */
static inline bool sets_many(struct instruction instruction)
{
    unsigned op = instruction.op;
    return op == OP_NILS || op == OP_SET_MANY || (op >= OP_CALL_MANY && op < OP_RETURN) ||
           (op >= OP_FOR && op < OP_LOOP);
}

/* A jump follows it. */
static inline bool is_test(struct instruction instruction)
{
    return instruction.op < OP_CHECK_TYPE;
}

static inline bool is_return(struct instruction instruction)
{
    return instruction.op >= OP_RETURN_MANY && instruction.op < OP_FOR;
}

static inline bool is_for_again(struct instruction instruction)
{
    return instruction.op >= OP_FOR_AGAIN && instruction.op < OP_ITERATE_AGAIN;
}

/* NULL if it has none. */
const char *metamethod_of(unsigned op);
