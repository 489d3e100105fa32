#include "arch/outline.h"

#include <Zydis/Zydis.h>

static ZydisDecoder make_decoder(void)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

bool outline_decode(const uint8_t *bytes, size_t size, uint64_t address, struct outline *outline)
{
    ZydisDecoder decoder = make_decoder();
    ZydisDecodedInstruction one;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &one)))
        return false;
    uint64_t end = address + one.length;
    *outline = (struct outline){end, one.raw.imm[0].is_relative ? end + one.raw.imm[0].value.s : 0,
                                one.meta.category == ZYDIS_CATEGORY_COND_BR,
                                one.meta.category == ZYDIS_CATEGORY_UNCOND_BR};
    return true;
}

bool outline_stores(const uint8_t *bytes, size_t size, int64_t field, bool *is_to_field)
{
    ZydisDecoder decoder = make_decoder();
    ZydisDecodedInstruction one;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT], *first = operands;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &one, operands)) ||
        one.operand_count_visible == 0 || first->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return false;
    *is_to_field = first->mem.disp.value == field;
    return first->mem.base != ZYDIS_REGISTER_RSP;
}
