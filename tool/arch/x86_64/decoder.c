#include "arch/x86_64/decoder.h"

#include "base/cursor.h"

bool x86_decode(const struct code_reader *code, uint64_t address, struct decoded *decoded)
{
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    size_t size = code->read(code->context, address, bytes, sizeof bytes);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->instruction,
                                             decoded->operands)))
        return false;
    decoded->start = address;
    decoded->end = address + decoded->instruction.length;
    return true;
}

int x86_register_number(ZydisRegister name)
{
    static const uint8_t first_eight[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                          X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return -1;
    unsigned encoded = whole - ZYDIS_REGISTER_RAX;
    return encoded < sizeof first_eight ? first_eight[encoded] : (int)encoded;
}

int x86_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_register_number(operand->reg.value)
                                                        : -1;
}

int x86_field_base(const ZydisDecodedOperand *operand, int64_t offset)
{
    bool is_field = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64 &&
                    operand->mem.index == ZYDIS_REGISTER_NONE && operand->mem.disp.value == offset;
    return is_field ? x86_register_number(operand->mem.base) : -1;
}

bool x86_writes(const struct decoded *decoded, int number)
{
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++)
        if (x86_register(&decoded->operands[i]) == number &&
            (decoded->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    return false;
}

size_t x86_read_cursor(void *cursor, uint64_t offset, void *bytes, size_t size)
{
    struct cursor rest = cursor_after(*(struct cursor *)cursor, offset);
    size = size < rest.left ? size : rest.left;
    cursor_copy(&rest, bytes, size);
    return size;
}
