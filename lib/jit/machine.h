/* What ELF and DWARF need to know of the processor. One file per architecture. */
#pragma once

#include <stdint.h>

struct usp_jit_machine {
    uint16_t elf_machine;
    uint8_t stack_pointer, return_address;
    uint8_t pushed_by_call; /* bytes */
};

extern const struct usp_jit_machine usp_jit_machine;
