/* Tasks that stand in the same place and wait for the same kind of thing. */
#pragma once

#include <stdint.h>

enum {
    NAMED_TASKS = 3
};

/* Its strings are printable. */
struct task_group {
    const char *noun; /* the runtime's word for one of them */
    char *state;      /* "waiting on a timer" */
    uint64_t count;
    char *names[NAMED_TASKS]; /* of the first ones, each with what it waits on; or NULL */
    struct stack *stack;      /* the unwinder's; NULL if they have no frames to show */
};
