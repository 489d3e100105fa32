#include <Zydis/Zydis.h>

#include "runtimes/hotspot/flow.h"
#include "runtimes/hotspot/scope.h"

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t end, target;
    bool ends_block, falls_through;
};

/* A method that is no longer entered has a jump over its first instruction, and so half of one. */
static void decode(const struct flow_source *source, uint64_t pc, struct decoded *out)
{
    struct range code = source->blob->code;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, source->code + (pc - code.start),
                                             code.end - pc, &out->instruction, out->operands))) {
        *out = (struct decoded){.end = pc + 1, .falls_through = true};
        return;
    }
    ZydisInstructionCategory category = out->instruction.meta.category;
    out->end = pc + out->instruction.length;
    out->target = 0;
    if (out->instruction.raw.imm[0].is_relative)
        out->target = out->end + out->instruction.raw.imm[0].value.s;
    out->falls_through = category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET &&
                         out->instruction.mnemonic != ZYDIS_MNEMONIC_HLT;
    if (category == ZYDIS_CATEGORY_CALL) {
        out->falls_through = !out->target || !source->is_trap(source->context, out->target);
        out->target = 0;
    }
    out->ends_block =
        out->target || !out->falls_through || scopes_has_point(source->blob, out->end);
}

/* In the encoding's numbering, which serves as well as any. */
static uint8_t number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole)
                                                                : NO_REGISTER;
}

static uint8_t register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
                                                        : NO_REGISTER;
}

/* The register from which the first operand gets its value, but for a constant. */
static uint8_t source_of(const struct decoded *one, bool *is_stepped)
{
    const ZydisDecodedOperand *operands = one->operands;
    *is_stepped = true;
    switch (one->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
        *is_stepped = false;
        return register_in(&operands[1]);
    case ZYDIS_MNEMONIC_LEA:
        return operands[1].mem.index ? NO_REGISTER : number_of(operands[1].mem.base);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? register_in(&operands[0])
                                                                : NO_REGISTER;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return register_in(&operands[0]);
    default:
        return NO_REGISTER;
    }
}

static void apply(struct flow_block *block, const struct decoded *one)
{
    ZydisMnemonic mnemonic = one->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST) {
        flow_note_test(block, register_in(&one->operands[0]));
        return;
    }
    bool is_stepped;
    uint8_t from = source_of(one, &is_stepped);
    for (unsigned i = 0; i < one->instruction.operand_count; i++) {
        uint8_t to = register_in(&one->operands[i]);
        if (to == NO_REGISTER || !(one->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        flow_note_write(block, to, from, is_stepped);
    }
}

GArray *flow_decode(const struct flow_source *source)
{
    struct range code = source->blob->code;
    g_autofree bool *is_target = g_new0(bool, code.end - code.start + 1);
    struct decoded one;
    for (uint64_t pc = code.start; pc < code.end; pc = one.end) {
        decode(source, pc, &one);
        if (range_holds(code, one.target))
            is_target[one.target - code.start] = true;
    }
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct flow_block));
    for (struct flow_block block = flow_block_at(code.start); block.code.end < code.end;) {
        decode(source, block.code.end, &one);
        apply(&block, &one);
        block.code.end = one.end;
        if (!one.ends_block && one.end < code.end && !is_target[one.end - code.start])
            continue;
        block.target = one.target;
        block.falls_through = one.falls_through;
        g_array_append_val(blocks, block);
        block = flow_block_at(one.end);
    }
    return blocks;
}
