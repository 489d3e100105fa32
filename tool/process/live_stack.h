/* The stack of a thread that is standing still, read only where the unwinder looks. */
#pragma once

#include "process/process.h"
#include "unwind/snapshot.h"

struct live_stack {
    struct stack_window window;
    struct process process;
    uint8_t buffer[256 * 1024];
};

struct stack_window *live_stack_open(struct live_stack *stack, struct process process);
