/* The registers of one frame, and the memory that they may have been saved in. */
#pragma once

#include "unwind/outcome.h"
#include "unwind/snapshot.h"

struct frame_state {
    struct registers registers; /* the stack pointer and the pc are always plain values */
    struct stack_window *stack;
};

static inline enum outcome frame_load(const struct frame_state *frame, uint64_t address,
                                      uint64_t *word)
{
    if (stack_read(frame->stack, address, word))
        return OUTCOME_OK;
    return frame->stack->move ? OUTCOME_UNREADABLE_STACK : OUTCOME_COPY_TOO_SHORT;
}

/* Saved registers are loaded only when a rule asks for one, which few do. */
static inline enum outcome frame_register(const struct frame_state *frame, uint64_t number,
                                          uint64_t *value)
{
    const struct registers *registers = &frame->registers;
    if (number >= REGISTER_COUNT || !(registers->known & REGISTER_BIT(number)))
        return OUTCOME_UNKNOWN_REGISTER;
    *value = registers->value[number];
    return registers->in_memory & REGISTER_BIT(number) ? frame_load(frame, *value, value)
                                                       : OUTCOME_OK;
}
