#pragma once

#include "runtimes/luajit/vm.h"

enum {
    MAX_GLOBAL_STATES = 6
};

void luajit_recipe_add(struct recipe *recipe, const struct luajit_vm *vm, const uint64_t *globals,
                       size_t count);
