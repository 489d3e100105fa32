/* Which calls V8 has inlined in an optimised function, read from its heap. */
#pragma once

#include "jit/jit_log.h"

/* From the v8dbg_ constants that Node exports for debuggers. */
struct v8_layout {
    int32_t instance_type;                          /* an offset in a map */
    int32_t code_type, function_type, wrapper_type; /* instance types */
    int32_t deoptimization_data, position_table;    /* offsets in a Code */
    int32_t start_field;                   /* likewise: where its instructions' address is */
    int32_t header_size;                   /* or, up to Node 18, where they are themselves */
    int32_t literals, inlinings, function; /* indexes in its deoptimisation data */
};

void v8_read_layout(const struct source *source, struct v8_layout *layout);

/*
 * Sets the calls and stretches of the function at `start`. False if what it read made no sense.
 * Maglev may say what it has inlined but not where, and then there are no stretches.
 */
bool v8_read_inlining(const struct v8_layout *layout, struct jit_log *jit_log, uint64_t start,
                      struct announced *function);
