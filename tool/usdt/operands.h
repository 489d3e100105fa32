/* The arguments of an SDT note, which are the assembler's operands. One file per architecture. */
#pragma once

#include <libelf.h>
#include <stdbool.h>

#include "usdt/hits.h"

/* How an argument's bits become a number. */
struct operand_type {
    uint8_t shift;
    bool is_signed, is_float;
};

/*
 * Reads one, such as "-4@16(%REGISTER)", of the site at that address in a file. One that cannot be
 * reached, such as a vector register, gets the size 0.
 */
struct operand operand_parse(const char *text, Elf *elf, uint64_t site, struct operand_type *type);
