/* Which functions an instruction may call while a trace runs it. */
#pragma once

#include "runtimes/luajit/frame.h"
#include "runtimes/luajit/ir.h"

/* One call of a function within a trace. */
struct inlined_call {
    const struct inlined_call *caller; /* NULL at the trace's base */
    uint32_t called_at;
    struct lua_frame frame; /* but for its position */
    unsigned depth;
    uint32_t horizon;   /* no position beyond it leads to the next snapshot */
    uint32_t joined_at; /* where the trace came into it: 0 by a call, NO_POSITION if unknown */
    bool replaces_base, is_below_base;
    bool has_arguments; /* they are where the caller's instruction has put them */
};

struct callee_search {
    const struct trace_ir *ir;
    const struct process *process;
    size_t budget; /* of instructions to look at */
};

/* What a slot may hold before an instruction. */
callee_set callees_in_slot(struct callee_search *search, const struct inlined_call *call,
                           uint32_t position, unsigned slot);

/* For a call of any kind, or an instruction that has a metamethod. */
callee_set callees_of(struct callee_search *search, const struct inlined_call *call,
                      uint32_t position);
