#pragma once

#include "runtimes/php/layout.h"

enum {
    MARK_GLOBALS = 0x70 /* the recipe was this one */
};

/* `current` is the address of executor_globals.current_execute_data. */
void php_recipe_add(struct recipe *recipe, const struct php_layout *layout, uint64_t current);
