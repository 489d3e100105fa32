/* Where the running opline is, if anywhere, during a call from the JIT's code. */
#pragma once

#include "code/module.h"
#include "process/process.h"

/* Whether a function is given the running opline in the loop's register, as a handler is. */
bool php_takes_opline(struct module *module, uint64_t function);

/* Whether the JIT's code has saved its opline in the frame for the call that returns there. */
bool php_jit_saves_opline(const struct process *process, uint64_t return_address);
