/* One call of a function, on a Lua stack or inlined into a trace. */
#pragma once

#include "runtimes/luajit/prototypes.h"

struct lua_frame {
    struct prototype *prototype; /* NULL for a function in C or assembly */
    uint32_t position;
    uint64_t function; /* the closure, or 0 if a trace serves several */
    uint64_t native;   /* tells one function that has no prototype from another */
    uint64_t base;     /* 0 if it is inlined */
    bool is_compiled;
    bool is_vague; /* it may be on another line than the position's */
};

/* Builtins in assembly may share the C function that they fall back on. */
static inline uint64_t native_identity(const struct lua_function *function)
{
    return function->native ^ (uint64_t)function->builtin << RECIPE_TAG_SHIFT;
}

static inline bool is_same_function(const struct lua_frame *one, const struct lua_frame *other)
{
    return one->prototype && other->prototype
               ? one->prototype->range.start == other->prototype->range.start
               : !one->prototype && !other->prototype && one->native == other->native;
}
