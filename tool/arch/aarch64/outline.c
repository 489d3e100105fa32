#include "arch/outline.h"

#include <string.h>

#include "arch/aarch64/decoder.h"

static struct instruction decode(const uint8_t *bytes, size_t size, uint64_t address)
{
    uint32_t word = 0;
    memcpy(&word, bytes, size < sizeof word ? 0 : sizeof word);
    return instruction_decode(word, address);
}

bool outline_decode(const uint8_t *bytes, size_t size, uint64_t address, struct outline *outline)
{
    struct instruction one = decode(bytes, size, address);
    *outline =
        (struct outline){address + INSTRUCTION_SIZE, one.operation == OP_ADDRESS ? 0 : one.target,
                         one.operation == OP_BRANCH, instruction_ends_run(&one)};
    return size >= INSTRUCTION_SIZE;
}

bool outline_stores(const uint8_t *bytes, size_t size, int64_t field, bool *is_to_field)
{
    struct instruction one = decode(bytes, size, 0);
    *is_to_field = field >= one.amount && field < one.amount + (int64_t)one.count * one.size;
    return one.operation == OP_STORE && one.from != REGISTER_SP && one.from != REGISTER_FP;
}
