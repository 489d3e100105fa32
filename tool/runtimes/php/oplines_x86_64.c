#include "arch/x86_64/decoder.h"
#include "base/cursor.h"
#include "runtimes/php/layout.h"
#include "runtimes/php/oplines.h"

enum {
    FRAME_REGISTER = X86_R14,
    OPLINE_REGISTER = X86_R15,
    LONGEST_PROLOGUE = 32,   /* in instructions */
    LONGEST_CALL_SETUP = 64, /* in bytes */
};

static bool uses(const struct decoded *next, int number)
{
    for (unsigned i = 0; i < next->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &next->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY
                ? x86_register_number(operand->mem.base) == number
                : x86_register(operand) == number)
            return true;
    }
    return false;
}

/* Any other function would save the register before it did anything else with it. */
bool php_takes_opline(struct module *module, uint64_t function)
{
    const struct code_reader reader = {module->ops->read, module};
    struct decoded next = {.end = function};
    for (int i = 0; i < LONGEST_PROLOGUE && x86_decode(&reader, next.end, &next); i++) {
        if (uses(&next, OPLINE_REGISTER))
            return !x86_writes(&next, OPLINE_REGISTER) &&
                   next.instruction.mnemonic != ZYDIS_MNEMONIC_PUSH &&
                   x86_field_base(&next.operands[0], next.operands[0].mem.disp.value) != X86_RSP;
        if (next.instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return false;
    }
    return false;
}

/* Only arguments may be loaded between the two. */
static bool is_save_and_call(struct cursor bytes)
{
    const struct code_reader reader = {x86_read_cursor, &bytes};
    struct decoded next;
    if (!x86_decode(&reader, 0, &next) || next.instruction.mnemonic != ZYDIS_MNEMONIC_MOV ||
        x86_field_base(&next.operands[0], FRAME_OPLINE) != FRAME_REGISTER)
        return false;
    while (x86_decode(&reader, next.end, &next)) {
        if (next.instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return next.instruction.mnemonic == ZYDIS_MNEMONIC_CALL && next.end == bytes.left;
        if (next.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            x86_writes(&next, FRAME_REGISTER))
            return false;
    }
    return false;
}

bool php_jit_saves_opline(const struct process *process, uint64_t return_address)
{
    const uint8_t wide_with_high_base = 0x49, high_source = 0x04; /* the store's prefix */
    uint8_t bytes[LONGEST_CALL_SETUP];
    if (!PROCESS_READ(process, return_address - sizeof bytes, &bytes))
        return false;
    for (size_t at = sizeof bytes; at-- > 0;)
        if ((bytes[at] & ~high_source) == wide_with_high_base &&
            is_save_and_call(cursor_of(bytes + at, sizeof bytes - at)))
            return true;
    return false;
}
