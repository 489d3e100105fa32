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

/* These are for one that is not empty. The second gives each stack in turn. */
static inline struct stack *recent_stacks_last(const struct recent_stacks *self)
{
    return self->stacks[(self->added - 1) % G_N_ELEMENTS(self->stacks)];
}

static inline struct stack *recent_stacks_next(struct recent_stacks *self)
{
    return self->stacks[self->taken++ % MIN(self->added, G_N_ELEMENTS(self->stacks))];
}

/* How many of so many periods to give to each in turn, so that a long wait takes few samples. */
static inline uint64_t recent_stacks_share(const struct recent_stacks *self, uint64_t periods)
{
    return MAX(periods / MIN(self->added, G_N_ELEMENTS(self->stacks)), 1);
}

/* As recent_stacks_next(), among those seen since `oldest`, as the last must have been. It also
 * says when. */
static inline struct stack *recent_stacks_next_since(struct recent_stacks *self, uint64_t oldest,
                                                     uint64_t *time)
{
    struct stack *stack;
    do {
        *time = self->times[self->taken % MIN(self->added, G_N_ELEMENTS(self->times))];
        stack = recent_stacks_next(self);
    } while (*time < oldest);
    return stack;
}

static inline void recent_stacks_clear(struct recent_stacks *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(self->stacks); i++)
        stack_replace(&self->stacks[i], NULL);
    self->added = 0;
}
