/*
 * A task is known by the address of its first coroutine's frame, which is inside the coroutine and
 * so never moves. Awaiting links suspendable frames directly, and whoever steps a task is a plain
 * function. So the task is the innermost unbroken run of such frames that has a coroutine, even if
 * it was started eagerly, or by a loop that runs inside another task.
 *
 * bindings/python/unspool/_tasks.py must give the same number.
 */
#pragma once

#include "runtimes/cpython/code.h"

/* Zero at first. */
struct task_search {
    uint64_t candidate, task;
};

/* Takes a stack's frames, innermost first. `task` stays 0 unless the run is seen to end. */
static inline void task_search_add(struct task_search *search, const struct cpython_frame *frame,
                                   const struct cpython_place *place)
{
    if (search->task)
        return;
    if (!frame->is_generator)
        search->task = search->candidate;
    else if (place->can_await)
        search->candidate = frame->address;
}
