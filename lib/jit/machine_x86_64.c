#include "jit/machine.h"

const struct usp_jit_machine usp_jit_machine = {
    .elf_machine = 62, .stack_pointer = 7, .return_address = 16, .pushed_by_call = 8};
