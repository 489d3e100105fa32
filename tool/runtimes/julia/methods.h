/* Adds to a JIT object's lines what its DWARF lacks: each method's module and argument types. */
#pragma once

#include "code/module.h"
#include "process/process.h"

/* Takes the object. Its functions are read from the process when a stack first holds them. */
struct module *julia_methods_module(struct module *object, const struct process *process,
                                    uint64_t registry);
