#include <unspool/jit.h>

#include "jit/machine.h"

const struct usp_jit_machine usp_jit_machine = {
    .elf_machine = 62, .stack_pointer = USP_JIT_SP, .return_address = 16, .pushed_by_call = 8};
