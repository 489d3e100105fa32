/*
 * What the recording shows of one piece of code: a module whose addresses are V8's source
 * positions. A position is an offset in a script, and the number of the inlined call that it is in.
 * Number 0 is the function itself.
 */
#pragma once

#include "runtimes/v8/function.h"

enum {
    V8_NO_POSITION = 0,
    V8_CALL_SHIFT = 31,
    V8_MAX_CALLS = 0xffff,
};

static inline uint32_t v8_call_of(uint64_t position)
{
    return position >> V8_CALL_SHIFT & V8_MAX_CALLS;
}

/* The same offset, in another call. */
static inline uint64_t v8_position_in(uint32_t call, uint64_t position)
{
    return (uint64_t)call << V8_CALL_SHIFT | position % (UINT64_C(1) << V8_CALL_SHIFT);
}

/* These take the function. A module is complete before its first frame, and then left alone. */
struct module *v8_module_new(struct v8_function function, enum frame_tier tier);

/* Adds the next call, which is made at a position in an earlier one. False if it is not. */
bool v8_module_add_call(struct module *module, struct v8_function function, uint64_t position);

/* With the function itself. */
uint32_t v8_module_call_count(const struct module *module);

/* The first position, or that of the call which leads to it, in the innermost call that has both.
 */
uint64_t v8_module_common_position(const struct module *module, uint64_t one, uint64_t other);
