/* Unwind information in the form that Windows defines for x64, which .NET uses on Linux too. */
#pragma once

#include "unwind/sites.h"

/* Addresses are relative to a base. */
struct runtime_function {
    uint32_t start, end, unwind_info;
};

/* The function, or the part of one, at this offset from the base; or NULL. They are in order. */
const struct runtime_function *runtime_function_find(const struct runtime_function *functions,
                                                     size_t count, uint64_t offset);

/* False if the information makes no sense. */
bool runtime_function_rule(const struct code_reader *memory, uint64_t base,
                           const struct runtime_function *function, site_key key,
                           struct rule *rule);
