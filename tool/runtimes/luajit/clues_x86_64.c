#include "runtimes/luajit/clues.h"

#include "arch/x86_64/decoder.h"
#include "runtimes/luajit/layout.h"

/* 0 if it is no clue. Tags are handled in all 64 bits, or in memory. */
static enum clue_kind kind_of(const struct decoded *decoded)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    bool is_integer = to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->size == 32;
    bool is_with_itself = decoded->instruction.operand_count_visible == 2 &&
                          to->type == ZYDIS_OPERAND_TYPE_REGISTER && from->type == to->type &&
                          from->reg.value == to->reg.value;
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_ADDSD:
        return is_with_itself ? CLUE_DOUBLE : CLUE_ADD;
    case ZYDIS_MNEMONIC_SUBSD:
        return CLUE_ADD;
    case ZYDIS_MNEMONIC_MULSD:
        return CLUE_MULTIPLY;
    case ZYDIS_MNEMONIC_DIVSD:
        return CLUE_DIVIDE;
    case ZYDIS_MNEMONIC_ROUNDSD:
        return CLUE_ROUND;
    case ZYDIS_MNEMONIC_SQRTSD:
        return CLUE_ROOT;
    case ZYDIS_MNEMONIC_CALL:
        return CLUE_CALL;
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_SHL:
        return is_integer ? CLUE_MASK : 0;
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_NOT:
    case ZYDIS_MNEMONIC_BSWAP:
    case ZYDIS_MNEMONIC_ROL:
    case ZYDIS_MNEMONIC_ROR:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        return is_integer && !is_with_itself ? CLUE_BITS : 0;
    case ZYDIS_MNEMONIC_RORX:
    case ZYDIS_MNEMONIC_SHLX:
    case ZYDIS_MNEMONIC_SHRX:
    case ZYDIS_MNEMONIC_SARX:
        return is_integer ? CLUE_BITS : 0;
    default:
        return 0;
    }
}

/* The string that an instruction loads, or 0. */
static uint64_t string_loaded(const struct decoded *decoded)
{
    return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
                   decoded->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
               ? object_of(TYPE_STRING, decoded->operands[1].imm.value.u)
               : 0;
}

static bool loads_global_state(const struct luajit_vm *vm, const struct decoded *decoded)
{
    return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LEA &&
           decoded->operands[1].mem.base == ZYDIS_REGISTER_R14 &&
           decoded->operands[1].mem.disp.value == -(int64_t)vm->dispatch_table;
}

GArray *luajit_find_clues(const struct luajit_vm *vm, struct cursor code, struct range part)
{
    GArray *clues = g_array_new(FALSE, FALSE, sizeof(struct clue));
    struct code_reader reader = {x86_read_cursor, &code};
    struct decoded decoded;
    struct clue load = {0};
    bool calls_collector = false;
    for (uint64_t at = part.start; at < part.end && x86_decode(&reader, at, &decoded);
         at = decoded.end) {
        struct clue clue = {at, decoded.end, kind_of(&decoded)};
        if (load.key && decoded.instruction.mnemonic == ZYDIS_MNEMONIC_CMP &&
            decoded.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
            clue = (struct clue){load.start, decoded.end, CLUE_KEY, load.key};
        if (decoded.end == part.end && decoded.operands[0].size == 32 &&
            (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_ADD ||
             decoded.instruction.mnemonic == ZYDIS_MNEMONIC_LEA))
            clue.kind = CLUE_COUNT;
        if (clue.kind == CLUE_CALL && calls_collector)
            clue.kind = CLUE_COLLECT;
        if (clue.kind)
            g_array_append_val(clues, clue);
        calls_collector =
            clue.kind != CLUE_COLLECT && (calls_collector || loads_global_state(vm, &decoded));
        load = (struct clue){at, .key = string_loaded(&decoded)};
    }
    return clues;
}
