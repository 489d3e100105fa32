/* Applies one rule: from a frame's registers to its caller's. */
#pragma once

#include "unwind/frame.h"
#include "unwind/rule.h"

enum outcome step(const struct rule *rule, const struct frame_state *frame,
                  struct frame_state *caller);

/* False if the kernel is half-way through a handler's return. One file per architecture. */
bool arch_has_signal_frame(const struct frame_state *frame);

/* The part of a rule without expressions that follows from the CFA, done in place. */
static inline void step_to_cfa(const struct rule *rule, uint64_t cfa, struct registers *registers)
{
    for (unsigned i = 0; i < rule->saved_count; i++)
        registers->value[rule->saved[i].number] = cfa + (int64_t)rule->saved[i].words * WORD_SIZE;
    registers->known = (registers->known & CALLEE_SAVED & ~rule->lost_mask) | rule->saved_mask |
                       REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    registers->in_memory |= rule->saved_mask;
    registers->value[REGISTER_SP] = cfa;
}
