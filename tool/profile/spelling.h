/* Gives each function the shortest name that no other has: solve, Heat.solve, or heat.c:solve. */
#pragma once

#include "profile/profile.h"

/* Every program has the same, which keeps its bare name as the root that it is known for. */
#define ENTRY_STUB "_start"

/* What tells a function from its namesakes, beside its module. */
struct function_identity {
    const char *scope, *home; /* either may be NULL */
    bool is_sampled;
};

/* `identities` has one for each function. */
void profile_spell_functions(Profile *profile, const struct function_identity *identities);
