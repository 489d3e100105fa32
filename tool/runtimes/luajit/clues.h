/* The machine instructions of a trace that only some kinds of bytecode can lead to. */
#pragma once

#include "base/cursor.h"
#include "runtimes/luajit/vm.h"

enum clue_kind {
    CLUE_ADD = 1 << 0,    /* these six are of floating-point numbers; this is a subtraction too */
    CLUE_DOUBLE = 1 << 1, /* a number is added to itself */
    CLUE_MULTIPLY = 1 << 2,
    CLUE_DIVIDE = 1 << 3,
    CLUE_ROUND = 1 << 4,
    CLUE_ROOT = 1 << 5,
    CLUE_BITS = 1 << 6, /* of 32-bit integers */
    CLUE_MASK = 1 << 7, /* the same, of the kinds that also find a constant key */
    CLUE_KEY = 1 << 8,  /* a table's key is compared with a string */
    CLUE_CALL = 1 << 9,
    CLUE_PLAIN_CALL = 1 << 10, /* as ir.h has it. Only the IR can tell */
    CLUE_COUNT = 1 << 11,      /* an integer is added to at the very end */
    CLUE_COLLECT = 1 << 12,    /* it calls the collector: to begin with, or to set an upvalue */
};

struct clue {
    uint32_t start, end;
    enum clue_kind kind;
    uint64_t key;
};

/* Those in a part of a trace's code, by their offsets. */
GArray *luajit_find_clues(const struct luajit_vm *vm, struct cursor code, struct range part);
