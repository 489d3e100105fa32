/* The ways that a trace may have taken through the bytecode, from one snapshot to the next. */
#pragma once

#include "runtimes/luajit/callees.h"
#include "runtimes/luajit/clues.h"

/* Innermost first. The last is the one at the trace's base. */
struct trace_frames {
    const struct lua_frame *frames;
    size_t count;
    bool replaces_base; /* by a tail call, of which the Lua stack knows nothing yet */
    bool may_be_deeper; /* in a call that is inlined there */
};

struct stretch_facts {
    const struct trace_ir *ir;
    const struct process *process;
    struct trace_frames first, from, to; /* of the trace's first snapshot, and of these two */
    struct trace_frames barrier;         /* the loop that the trace is, or ends in; or no frames */
    struct ir_part part;
    uint16_t root; /* of a side trace, by its number; or else 0 */
    bool is_first;
};

/* An instruction in one call of its function, or a part of its work. */
struct path_step {
    const struct inlined_call *call;
    uint32_t position;
    unsigned once, often; /* the kinds of clue that it may leave */
    uint64_t key;         /* the only one that it may compare, if it is not 0 */
    bool is_silent;       /* it leaves no code at all */
};

enum {
    FIRST_STEP,
    LAST_STEP,
};

struct paths {
    GPtrArray *calls;
    GArray *steps; /* struct path_step */
    GArray *edges; /* struct path_edge */
};

struct path_edge {
    uint32_t from, to;
};

/* False if too little is known, or there are too many. They must be cleared either way. */
bool paths_find(struct paths *paths, const struct stretch_facts *facts);
void paths_clear(struct paths *paths);
