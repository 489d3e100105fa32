/* Asks a module all that the recorder's three threads would. */
#pragma once

#include "code/module.h"

static inline void question_module(struct module *module, uint64_t address)
{
    struct rule rule = {0};
    if (module->ops->rule && module->ops->rule(module, address, &rule))
        rule_clear(&rule);
    g_free(module_label(module, address));
    if (module->ops->name)
        g_free(module->ops->name(module, address));
    g_autoptr(GArray) lines = source_lines_new();
    if (module->ops->lines)
        module->ops->lines(module, address, lines);
}
