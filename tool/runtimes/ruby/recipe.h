/* What an engine must copy at a sample, for its Ruby frames to be read later. */
#pragma once

#include "runtimes/ruby/layout.h"
#include "runtimes/ruby/machine.h"

/* Apart from those of any other interpreter in the process. */
enum ruby_mark {
    MARK_OWN_RECIPE = 'R',
    MARK_CONTEXT,
};

void ruby_recipe_add(struct recipe *recipe, const struct ruby_layout *layout,
                     const struct ruby_thread_variable *context);
