#include "arch/branch.h"

#include <Zydis/Zydis.h>

struct branch arch_branch_at(struct cursor code, uint32_t offset)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
    ZydisDecodedInstruction one;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at + offset,
                                                    code.left - offset, &one)))
        return (struct branch){1, .leaves = true};
    bool leaves = one.mnemonic == ZYDIS_MNEMONIC_JMP || one.mnemonic == ZYDIS_MNEMONIC_RET ||
                  one.mnemonic == ZYDIS_MNEMONIC_INT3;
    bool jumps = one.raw.imm[0].is_relative && one.mnemonic != ZYDIS_MNEMONIC_CALL;
    return (struct branch){one.length, jumps ? offset + one.length + one.raw.imm[0].value.s : 0,
                           jumps, leaves};
}
