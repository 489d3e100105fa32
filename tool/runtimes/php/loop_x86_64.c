#include "runtimes/php/loop.h"

#include "arch/x86_64/decoder.h"
#include "runtimes/php/lookahead.h"

enum {
    LONGEST_PROLOGUE = 64, /* in instructions */
    LONGEST_EXIT = 96,     /* a trace leaves by a stub that saves every register */
};

/* Of a direct jump; otherwise 0. */
static uint64_t target_of(const struct decoded *jump)
{
    return jump->instruction.raw.imm[0].is_relative
               ? jump->end + jump->instruction.raw.imm[0].value.s
               : 0;
}

/* The prologue ends with the first dispatch, which only the hybrid loop makes by `jmp [r15]`. */
struct php_loop php_loop_describe(struct module *library, uint64_t entry)
{
    const struct code_reader reader = {library->ops->read, library};
    struct php_loop loop = {.frame_register = X86_R14, .opline_register = X86_R15};
    ZydisDecodedOperand slot = {0};
    struct decoded next = {.end = entry};
    bool loads_opline = false;
    for (int i = 0; i < LONGEST_PROLOGUE && x86_decode(&reader, next.end, &next); i++) {
        ZydisMnemonic mnemonic = next.instruction.mnemonic;
        if (mnemonic == ZYDIS_MNEMONIC_MOV && x86_register(&next.operands[1]) == X86_R14 &&
            next.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
            slot = next.operands[0];
        loads_opline |=
            mnemonic == ZYDIS_MNEMONIC_MOV && x86_register(&next.operands[0]) == X86_R15;
        if (mnemonic == ZYDIS_MNEMONIC_JMP && !target_of(&next))
            break;
    }
    if (next.instruction.mnemonic != ZYDIS_MNEMONIC_JMP || target_of(&next) || !loads_opline ||
        !library->ops->rule(library, next.start, &loop.body))
        return loop;
    /* The two are global to the compiler, so the table does not say that they are saved. */
    if (loop.body.kind != RULE_OFFSET || (loop.body.saved_mask & REGISTER_BIT(X86_R14))) {
        rule_clear(&loop.body);
        return loop;
    }
    loop.is_hybrid = true;
    loop.prologue = (struct range){entry, next.start};
    if (slot.type == ZYDIS_OPERAND_TYPE_MEMORY &&
        x86_field_base(&slot, slot.mem.disp.value) == loop.body.base)
        loop.outer_slot = (int32_t)(slot.mem.disp.value - loop.body.offset);
    return loop;
}

/* Adds what an instruction adds to the stack pointer. False if that is not a constant. */
static bool follow_stack(const struct decoded *next, int64_t *height)
{
    const ZydisDecodedOperand *to = &next->operands[0], *from = &next->operands[1];
    ZydisMnemonic mnemonic = next->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        *height += mnemonic == ZYDIS_MNEMONIC_POP ? WORD_SIZE : -WORD_SIZE;
    else if (next->instruction.operand_count_visible == 0 || x86_register(to) != X86_RSP ||
             !(to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return true;
    else if (mnemonic == ZYDIS_MNEMONIC_ADD && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        *height += from->imm.value.s;
    else if (mnemonic == ZYDIS_MNEMONIC_SUB && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        *height -= from->imm.value.s;
    else
        return false;
    return true;
}

/*
 * The code pushes something only for a few instructions, and takes it off again before it goes on.
 * So the highest that the stack pointer is about to be is where the loop left it.
 */
bool php_loop_jit_rule(const struct php_loop *loop, const struct code_reader *reader,
                       struct range jit, uint64_t pc, struct rule *rule)
{
    struct lookahead lookahead = {reader};
    const struct code_reader ahead = {read_ahead, &lookahead};
    int64_t height = 0, highest = 0;
    struct decoded next;
    for (int i = 0; i < LONGEST_EXIT && range_holds(jit, pc) && x86_decode(&ahead, pc, &next);
         i++) {
        if (next.instruction.mnemonic == ZYDIS_MNEMONIC_RET || !follow_stack(&next, &height))
            return false;
        highest = MAX(highest, height);
        pc = next.instruction.mnemonic == ZYDIS_MNEMONIC_JMP ? target_of(&next) : next.end;
    }
    if (highest > PAGE_BYTES)
        return false;
    *rule = loop->body;
    if (rule->base == REGISTER_SP)
        rule->offset += (int32_t)highest;
    return true;
}
