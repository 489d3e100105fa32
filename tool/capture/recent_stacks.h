/*
 * A thread that is preempted waits because of all that it has been computing, but the scheduler
 * likes to switch in certain system calls. So that wait is shared among its last stacks on a CPU.
 */
#pragma once

#include "code/stack.h"

/* Zero is empty. */
struct recent_stacks {
    struct stack *stacks[16];
    uint64_t times[16]; /* when each was seen, or 0 */
    unsigned added, taken;
};

static inline void recent_stacks_add(struct recent_stacks *self, struct stack *stack, uint64_t time)
{
    self->times[self->added % G_N_ELEMENTS(self->times)] = time;
    stack_replace(&self->stacks[self->added++ % G_N_ELEMENTS(self->stacks)], stack_ref(stack));
}

/* These two are for one that is not empty. The second gives each stack in turn. */
static inline struct stack *recent_stacks_last(const struct recent_stacks *self)
{
    return self->stacks[(self->added - 1) % G_N_ELEMENTS(self->stacks)];
}

static inline struct stack *recent_stacks_next(struct recent_stacks *self)
{
    return self->stacks[self->taken++ % MIN(self->added, G_N_ELEMENTS(self->stacks))];
}

/* When the stack that recent_stacks_next() gave last was seen. */
static inline uint64_t recent_stacks_time(const struct recent_stacks *self)
{
    return self->times[(self->taken - 1) % MIN(self->added, G_N_ELEMENTS(self->times))];
}

static inline bool recent_stacks_have_task(const struct recent_stacks *self)
{
    for (size_t i = 0; i < MIN(self->added, G_N_ELEMENTS(self->stacks)); i++)
        if (self->stacks[i]->task)
            return true;
    return false;
}

static inline void recent_stacks_clear(struct recent_stacks *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(self->stacks); i++)
        stack_replace(&self->stacks[i], NULL);
    self->added = 0;
}
