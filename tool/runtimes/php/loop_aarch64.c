#include "runtimes/php/loop.h"

#include "arch/aarch64/emulate.h"
#include "runtimes/php/lookahead.h"
#include "unwind/infer.h"

enum {
    LONGEST_PROLOGUE = 64, /* in instructions */
    LONGEST_SUBROUTINE = 96,
    FRAME_REGISTER = 27,
    OPLINE_REGISTER,
};

/* From the CFA, or 0. */
static int32_t slot_of(const struct rule *rule, unsigned number)
{
    for (unsigned i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number == number)
            return rule->saved[i].words * WORD_SIZE;
    return 0;
}

/* The prologue ends with the first dispatch, which only the hybrid loop makes by way of x28. */
struct php_loop php_loop_describe(struct module *library, uint64_t entry)
{
    const struct code_reader reader = {library->ops->read, library};
    struct php_loop loop = {.frame_register = FRAME_REGISTER, .opline_register = OPLINE_REGISTER};
    struct machine_state state = machine_at(entry);
    struct instruction next = instruction_at(&reader, entry);
    bool loads_opline = false;
    for (int i = 0; i < LONGEST_PROLOGUE && !(next.operation == OP_JUMP && !next.target); i++) {
        loads_opline |= next.operation == OP_LOAD && next.data[0] == OPLINE_REGISTER;
        machine_apply(&state, &next);
        next = instruction_at(&reader, state.pc);
    }
    if (next.operation != OP_JUMP || next.target || !loads_opline ||
        !library->ops->rule(library, state.pc, &loop.body))
        return loop;
    /* The two are global to the compiler, so the table does not say that they are saved. */
    if (loop.body.kind != RULE_OFFSET || slot_of(&loop.body, FRAME_REGISTER)) {
        rule_clear(&loop.body);
        return loop;
    }
    struct rule found = machine_rule(&state);
    loop.is_hybrid = true;
    loop.prologue = (struct range){entry, state.pc};
    loop.outer_slot = slot_of(&found, FRAME_REGISTER);
    if (value_is_from(state.registers[REGISTER_FP], REGISTER_SP))
        loop.frame_pointer = state.registers[REGISTER_FP].offset;
    return loop;
}

/* The code moves the stack pointer on its way in. Only its subroutines touch the frame pointer. */
bool php_loop_jit_rule(const struct php_loop *loop, const struct code_reader *reader,
                       struct range jit, uint64_t pc, struct rule *rule)
{
    struct lookahead lookahead = {reader};
    const struct code_reader ahead = {read_ahead, &lookahead};
    for (int i = 0; i < LONGEST_SUBROUTINE && range_holds(jit, pc); i++) {
        struct instruction next = instruction_at(&ahead, pc);
        if (next.operation == OP_RETURN || (next.written & REGISTER_BIT(REGISTER_FP)))
            return false;
        pc = instruction_ends_run(&next) ? next.target : pc + INSTRUCTION_SIZE;
    }
    if (loop->frame_pointer) {
        *rule = loop->body;
        rule->base = REGISTER_FP;
        rule->offset = -loop->frame_pointer;
    }
    return true;
}
