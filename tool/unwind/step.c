#include "unwind/step.h"

#include "unwind/expression.h"

static enum outcome step_by_offset(const struct rule *rule, const struct frame_state *frame,
                                   struct frame_state *caller)
{
    uint64_t cfa = 0;
    enum outcome outcome = frame_register(frame, rule->base, &cfa);
    cfa += rule->offset;
    if (outcome == OUTCOME_OK && rule->kind == RULE_INDIRECT) {
        outcome = frame_load(frame, cfa, &cfa);
        cfa += rule->addend;
    }
    if (outcome != OUTCOME_OK)
        return outcome;
    /* Only a table is believed when it says that the caller is on another stack. */
    if (cfa <= frame->registers.value[REGISTER_SP] && (rule->inferred || rule->base == REGISTER_SP))
        return OUTCOME_BAD_RULE;
    step_to_cfa(rule, cfa, &caller->registers);
    return frame_load(frame, cfa + rule_return_slot(rule), &caller->registers.value[REGISTER_PC]);
}

static enum outcome step_by_link(const struct rule *rule, const struct frame_state *frame,
                                 struct frame_state *caller)
{
    uint64_t cfa = 0, *pc = &caller->registers.value[REGISTER_PC];
    enum outcome outcome = frame_register(frame, rule->base, &cfa);
    if (outcome == OUTCOME_OK)
        outcome = frame_register(frame, REGISTER_LINK, pc);
    if (outcome != OUTCOME_OK)
        return outcome;
    cfa += rule->offset;
    step_to_cfa(rule, cfa, &caller->registers);
    bool stands_still = CODE_ADDRESS(*pc) == frame->registers.value[REGISTER_PC];
    return stands_still || cfa < frame->registers.value[REGISTER_SP] ? OUTCOME_BAD_RULE
                                                                     : OUTCOME_OK;
}

static enum outcome step_by_popped_return(const struct rule *rule, const struct frame_state *frame,
                                          struct frame_state *caller)
{
    uint64_t sp = frame->registers.value[REGISTER_SP], *pc = &caller->registers.value[REGISTER_PC];
    step_to_cfa(rule, sp, &caller->registers);
    enum outcome outcome = rule->base == REGISTER_SP ? frame_load(frame, sp + rule->offset, pc)
                                                     : frame_register(frame, rule->base, pc);
    bool stands_still = outcome == OUTCOME_OK && *pc == frame->registers.value[REGISTER_PC];
    return stands_still ? OUTCOME_BAD_RULE : outcome;
}

static enum outcome load_now(struct frame_state *caller, unsigned number)
{
    uint64_t value = 0;
    enum outcome outcome = frame_register(caller, number, &value);
    caller->registers.value[number] = value;
    caller->registers.in_memory &= ~REGISTER_BIT(number);
    return outcome;
}

static enum outcome load_sp_and_pc(struct frame_state *caller)
{
    enum outcome outcome = load_now(caller, REGISTER_SP);
    return outcome == OUTCOME_OK ? load_now(caller, REGISTER_PC) : outcome;
}

static enum outcome step_by_expressions(const struct general_rule *rule,
                                        const struct frame_state *frame, struct frame_state *caller)
{
    struct expression_result cfa;
    enum outcome outcome = expression_evaluate(&rule->cfa, frame, 0, &cfa);
    if (outcome != OUTCOME_OK)
        return outcome;

    struct registers *registers = &caller->registers;
    registers->known = (registers->known & CALLEE_SAVED) | REGISTER_BIT(REGISTER_SP);
    registers->value[REGISTER_SP] = cfa.value;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (rule->registers[number].count == 0)
            continue;
        struct expression_result result;
        outcome = expression_evaluate(&rule->registers[number], frame, cfa.value, &result);
        if (outcome != OUTCOME_OK && (number == REGISTER_SP || number == REGISTER_PC))
            return outcome;
        register_set bit = REGISTER_BIT(number);
        registers->value[number] = result.value;
        registers->known = (registers->known & ~bit) | (outcome == OUTCOME_OK ? bit : 0);
        registers->in_memory = (registers->in_memory & ~bit) | (result.is_address ? bit : 0);
    }
    if (HAS_LINK_REGISTER && !rule->interrupts) /* the caller's own was lost in the call */
        registers->known &= ~REGISTER_BIT(REGISTER_LINK);
    return load_sp_and_pc(caller);
}

static enum outcome step_out_of_handler(const struct frame_state *frame, struct frame_state *caller)
{
    if (!arch_has_signal_frame(frame))
        return OUTCOME_RUNTIME_IN_FLUX;
    /* Loaded at once, because the walk may now leave this stack for another. */
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t address = frame->registers.value[REGISTER_SP] + arch_signal_frame_offset(number);
        enum outcome outcome = frame_load(frame, address, &caller->registers.value[number]);
        if (outcome != OUTCOME_OK)
            return outcome;
    }
    caller->registers.known = ALL_REGISTERS;
    caller->registers.in_memory = 0;
    return OUTCOME_OK;
}

/*
 * Tables go on saying that a register is saved after the epilogue has popped it. Its slot is then
 * below the stack pointer, where a copy does not reach, and the register holds the value again.
 */
static void keep_popped_registers(const struct frame_state *frame, struct frame_state *caller)
{
    uint64_t sp = frame->registers.value[REGISTER_SP];
    if (frame->stack->move || sp != frame->stack->start)
        return;
    register_set at_hand = frame->registers.known & ~frame->registers.in_memory;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        register_set bit = REGISTER_BIT(number);
        if ((caller->registers.in_memory & at_hand & bit) && caller->registers.value[number] < sp) {
            caller->registers.value[number] = frame->registers.value[number];
            caller->registers.in_memory &= ~bit;
        }
    }
}

enum outcome step(const struct rule *rule, const struct frame_state *frame,
                  struct frame_state *caller)
{
    *caller = *frame;
    enum outcome outcome = OUTCOME_NO_RULE;
    if (rule->kind == RULE_OFFSET || rule->kind == RULE_INDIRECT || rule->kind == RULE_INJECTED)
        outcome = step_by_offset(rule, frame, caller);
    else if (HAS_LINK_REGISTER && rule->kind == RULE_LINKED)
        outcome = step_by_link(rule, frame, caller);
    else if (rule->kind == RULE_POPPED)
        outcome = step_by_popped_return(rule, frame, caller);
    else if (rule->kind == RULE_GENERAL)
        outcome = step_by_expressions(rule->general, frame, caller);
    else if (rule->kind == RULE_SIGNAL)
        outcome = step_out_of_handler(frame, caller);
    caller->registers.value[REGISTER_PC] = CODE_ADDRESS(caller->registers.value[REGISTER_PC]);
    if (outcome == OUTCOME_OK)
        keep_popped_registers(frame, caller);
    return outcome;
}
