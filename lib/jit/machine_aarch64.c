#include "jit/machine.h"

const struct usp_jit_machine usp_jit_machine = {
    .elf_machine = 183, .stack_pointer = 31, .return_address = 30};
