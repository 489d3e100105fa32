/* Which method a loop belongs to, where C2 has left no point in it. */
#pragma once

#include "runtimes/hotspot/scope.h"

enum loop_owner {
    LOOP_NONE,         /* the pc is in no such loop */
    LOOP_IDENTIFIED,   /* the scopes are its own */
    LOOP_UNIDENTIFIED, /* it is in the innermost scope, or in something that is inlined there */
};

enum loop_owner loops_identify(struct code_cache *cache, struct blob *blob, uint64_t pc,
                               struct scopes *scopes);
