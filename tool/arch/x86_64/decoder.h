/* For a runtime that knows a function of its own by what the instructions do. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t start, end;
};

bool x86_decode(const struct code_reader *code, uint64_t address, struct decoded *decoded);

/* Our number for a general register of any width, or -1. */
int x86_register_number(ZydisRegister name);

/* The register that an operand is, or -1. */
int x86_register(const ZydisDecodedOperand *operand);

/* If an operand is the word at this offset from a register, that register; or -1. */
int x86_field_base(const ZydisDecodedOperand *operand, int64_t offset);

/* Whether it changes any part of a general register. */
bool x86_writes(const struct decoded *decoded, int number);

/* For a code_reader of a struct cursor's bytes, whose addresses are offsets. */
size_t x86_read_cursor(void *cursor, uint64_t offset, void *bytes, size_t size);
