#include "runtimes/julia/pool_code.h"

#include "arch/x86_64/decoder.h"

enum {
    MAX_INSTRUCTIONS = 64,
    LEAST_COUNTER_OFFSET = 256,
};

/* The first thing done at the end of a page is to load its first word. */
static void read_page_end(const struct code_reader *code, uint64_t address, struct pool_code *found)
{
    struct decoded at;
    if (!x86_decode(code, address, &at) || at.instruction.mnemonic != ZYDIS_MNEMONIC_MOV ||
        x86_field_base(&at.operands[1], 0) < 0)
        return;
    found->page_end = address;
    found->page_register = x86_field_base(&at.operands[1], 0);
}

/*
 * It begins by adding to the counters, which are its only stores so far from a pointer. Then it
 * takes an object from the list, and branches if the next is in another page.
 */
struct pool_code julia_read_pool_code(const struct code_reader *code, uint64_t function)
{
    struct pool_code found = {.type_register = -1};
    struct decoded at = {.end = function};
    for (int count = 0; count < MAX_INSTRUCTIONS && x86_decode(code, at.end, &at); count++) {
        const ZydisDecodedOperand *to = &at.operands[0], *from = &at.operands[1];
        if (at.instruction.mnemonic == ZYDIS_MNEMONIC_JNZ && found.pool_calls) {
            read_page_end(code, at.end + at.instruction.raw.imm[0].value.s, &found);
            break;
        }
        if (at.instruction.mnemonic != ZYDIS_MNEMONIC_MOV)
            continue;
        int64_t offset = at.instruction.raw.disp.value;
        if (offset > LEAST_COUNTER_OFFSET && x86_field_base(to, offset) >= 0) {
            *(found.all_bytes ? &found.pool_calls : &found.all_bytes) = (uint32_t)offset;
            found.state_register = x86_field_base(to, offset);
        } else if (!found.all_bytes && x86_register(from) == REGISTER_ARGUMENT_4 &&
                   x86_register(to) >= 0 && (CALLEE_SAVED & REGISTER_BIT(x86_register(to)))) {
            found.type_register = x86_register(to);
        }
    }
    return found;
}
