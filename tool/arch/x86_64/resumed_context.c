/* Runs the rest of a context switch, to see where the registers that it restores come from. */
#include <dwarf.h>

#include "arch/x86_64/emulate.h"
#include "unwind/stack_switches.h"

enum {
    MAX_STEPS = 64
};

/* Empty if the value is unknown. A register that is only loaded stays in memory until needed. */
static struct expression expression_of(struct value value)
{
    if (value.symbol >= GENERAL_REGISTERS)
        return (struct expression){0};
    Dwarf_Op ops[4] = {{DW_OP_bregx, value.symbol, value.loaded ? value.place : value.offset}};
    size_t count = 1;
    if (value.loaded && value.offset) {
        ops[count++] = (Dwarf_Op){DW_OP_deref};
        ops[count++] = (Dwarf_Op){DW_OP_plus_uconst, value.offset};
    }
    if (!value.loaded || value.offset)
        ops[count++] = (Dwarf_Op){DW_OP_stack_value};
    return (struct expression){g_memdup2(ops, count * sizeof *ops), count};
}

static struct rule rule_at_exit(const struct machine_state *state, const struct effects *exit,
                                uint64_t entry)
{
    struct value sp = state->registers[REGISTER_SP];
    sp.offset += exit->mnemonic == ZYDIS_MNEMONIC_RET ? WORD_SIZE : 0;
    struct general_rule *general = g_new0(struct general_rule, 1);
    struct rule rule = {RULE_GENERAL, .inferred = true, .general = general};
    general->resumer = entry;
    general->cfa = expression_of((struct value){REGISTER_SP});
    general->registers[REGISTER_SP] = expression_of(sp);
    general->registers[REGISTER_PC] = expression_of(exit->destination);
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
        if (!(CALLEE_SAVED & REGISTER_BIT(number)))
            continue;
        general->registers[number] = expression_of(state->registers[number]);
        rule.lost_mask |= general->registers[number].count ? 0 : REGISTER_BIT(number);
    }
    if (!general->registers[REGISTER_SP].count || !general->registers[REGISTER_PC].count) {
        rule_clear(&rule);
        rule.kind = RULE_IN_FLUX;
    }
    return rule;
}

struct rule switch_resumed_rule(const struct code_reader *code, uint64_t entry, uint64_t pc)
{
    struct emulator emulator;
    emulator_init(&emulator, code);
    struct machine_state state = machine_at(pc);
    state.keeps_any_value = true;
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        uint64_t target;
        enum flow flow = emulate(&emulator, &state, &target);
        ZydisMnemonic mnemonic = emulator.last.mnemonic;
        if (flow == FLOW_JUMP)
            state.pc = target;
        else if (mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_JMP)
            return rule_at_exit(&state, &emulator.last, entry);
        else if (flow == FLOW_CALL || flow == FLOW_LOST) /* a call may be what fills the stack */
            break;
    }
    return (struct rule){RULE_IN_FLUX};
}
