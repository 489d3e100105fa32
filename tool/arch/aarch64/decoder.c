/*
 * The groups are those of the Arm Architecture Reference Manual's index by encoding. A few dozen
 * instructions are understood. Of all others it is enough to know which registers they may write.
 */
#include "arch/aarch64/decoder.h"

static uint32_t bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((UINT32_C(1) << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned first, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (bits(word, first, count) ^ sign) - sign;
}

static bool matches(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

static uint8_t register_or_zero(uint32_t word, unsigned first)
{
    return bits(word, first, 5) == REGISTER_SP ? ZERO_REGISTER : bits(word, first, 5);
}

static struct instruction writing(uint8_t to)
{
    return (struct instruction){OP_OTHER, to, .written = REGISTER_BIT(to) & ALL_REGISTERS};
}

static struct instruction decode_immediate(uint32_t word, uint64_t address)
{
    bool is_addition = matches(word, 0x1f000000, 0x11000000);
    bool may_be_sp = is_addition ? !bits(word, 29, 1)
                                 : matches(word, 0x1f800000, 0x12000000) && bits(word, 29, 2) != 3;
    struct instruction one = writing(may_be_sp ? bits(word, 0, 5) : register_or_zero(word, 0));
    one.from = bits(word, 5, 5);
    if (matches(word, 0x9f800000, 0x91000000)) {
        one.operation = OP_ADD;
        one.amount = (int64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);
        one.amount *= bits(word, 30, 1) ? -1 : 1;
    } else if (matches(word, 0x7fc00000, 0x52800000)) { /* MOVZ, of the lower half */
        one.operation = OP_CONSTANT;
        one.amount = (int64_t)bits(word, 5, 16) << 16 * bits(word, 21, 1);
    } else if (matches(word, 0x1f000000, 0x10000000)) { /* ADR and ADRP */
        int64_t distance = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
        one.operation = OP_ADDRESS;
        one.target =
            word >> 31 ? (address & -UINT64_C(4096)) + distance * 4096 : address + distance;
    }
    return one;
}

static struct instruction decode_register(uint32_t word)
{
    if (matches(word, 0x1fe00000, 0x1a400000)) /* a conditional comparison */
        return (struct instruction){OP_OTHER};
    bool is_extended = matches(word, 0x3fe00000, 0x0b200000);
    struct instruction one = writing(is_extended ? bits(word, 0, 5) : register_or_zero(word, 0));
    one.from = is_extended ? bits(word, 5, 5) : register_or_zero(word, 5);
    one.other = register_or_zero(word, 16);
    if (matches(word, 0xffe0ffe0, 0xaa0003e0)) { /* MOV */
        one.operation = OP_ADD;
        one.from = one.other;
    } else if (matches(word, 0xbfe0fc00, 0x8b206000) || matches(word, 0xbfe0fc00, 0x8b000000)) {
        one.operation = OP_ADD_REGISTER;
        one.amount = bits(word, 30, 1) ? -1 : 1;
    }
    return one;
}

static struct instruction decode_control(uint32_t word, uint64_t address)
{
    if (matches(word, 0x7c000000, 0x14000000))
        return (struct instruction){word >> 31 ? OP_CALL : OP_JUMP,
                                    .target = address + signed_bits(word, 0, 26) * 4};
    if (matches(word, 0xff000000, 0x54000000) || matches(word, 0x7e000000, 0x34000000))
        return (struct instruction){OP_BRANCH, .target = address + signed_bits(word, 5, 19) * 4};
    if (matches(word, 0x7e000000, 0x36000000))
        return (struct instruction){OP_BRANCH, .target = address + signed_bits(word, 5, 14) * 4};
    if (matches(word, 0xfffffbff, 0xd65f0bff)) /* RETAA and RETAB */
        return (struct instruction){OP_RETURN, .from = REGISTER_LINK};
    if (matches(word, 0xfe9f0000, 0xd61f0000)) {
        static const enum operation operations[] = {OP_JUMP, OP_CALL, OP_RETURN, OP_TRAP};
        return (struct instruction){operations[bits(word, 21, 2)],
                                    .from = register_or_zero(word, 5)};
    }
    if (matches(word, 0xffe0001f, SUPERVISOR_CALL))
        return writing(REGISTER_RESULT);
    if (matches(word, 0xffc00000, 0xd5000000)) /* a hint, a barrier or a system register */
        return writing(bits(word, 21, 1) ? register_or_zero(word, 0) : ZERO_REGISTER);
    return (struct instruction){OP_TRAP};
}

static struct instruction transfer(uint32_t word, bool loads, unsigned count, unsigned size)
{
    struct instruction one = {loads ? OP_LOAD : OP_STORE, .from = bits(word, 5, 5), .count = count,
                              .size = size};
    bool is_vector = bits(word, 26, 1);
    for (unsigned i = 0; i < count; i++) {
        uint8_t number = register_or_zero(word, 10 * i);
        one.data[i] = is_vector || size != WORD_SIZE ? NO_DATA : number;
        one.written |= loads && !is_vector ? REGISTER_BIT(number) & ALL_REGISTERS : 0;
    }
    return one;
}

/* Mode 1 moves the base afterwards, and mode 3 beforehand. */
static struct instruction indexed(struct instruction one, int64_t offset, unsigned mode)
{
    one.amount = mode == 1 ? 0 : offset;
    one.advance = mode & 1 ? (int32_t)offset : 0;
    one.written |= mode & 1 ? REGISTER_BIT(one.from) : 0;
    return one;
}

static struct instruction decode_memory(uint32_t word)
{
    bool is_vector = bits(word, 26, 1);
    unsigned width = bits(word, 30, 2), kind = bits(word, 22, 2);
    if (matches(word, 0x3a000000, 0x28000000)) {
        unsigned size = 4U << (is_vector ? width : width >> 1);
        return indexed(transfer(word, kind & 1, 2, size), signed_bits(word, 15, 7) * size,
                       bits(word, 23, 2));
    }
    if (matches(word, 0x3a000000, 0x38000000)) {
        bool is_scaled = bits(word, 24, 1), is_atomic = matches(word, 0x01200c00, 0x00200000);
        if (!is_vector && !is_atomic && width == 3 && kind == 2) /* a prefetch */
            return (struct instruction){OP_OTHER};
        unsigned size = is_vector && kind >= 2 ? 16 : 1U << width;
        struct instruction one = transfer(word, is_vector ? kind & 1 : kind || is_atomic, 1, size);
        if (is_scaled)
            return indexed(one, (int64_t)bits(word, 10, 12) * size, 0);
        return bits(word, 21, 1) ? (struct instruction){OP_OTHER, .written = one.written}
                                 : indexed(one, signed_bits(word, 12, 9), bits(word, 10, 2));
    }
    if (is_vector) /* of structures, which may move their base */
        return writing(matches(word, 0xbe800000, 0x0c800000) ? bits(word, 5, 5) : ZERO_REGISTER);
    if (!matches(word, 0x3f000000, 0x08000000))
        return writing(register_or_zero(word, 0));
    /* Exclusive and ordered ones. */
    struct instruction one = writing(register_or_zero(word, 16));
    if (kind & 1)
        one.written |= transfer(word, true, 2, WORD_SIZE).written;
    return one;
}

static struct instruction decode_vector(uint32_t word)
{
    bool converts = matches(word, 0x5f20fc00, 0x1e200000) || matches(word, 0x5f200000, 0x1e000000);
    bool to_general = converts ? 0x73 >> bits(word, 16, 3) & 1
                               : matches(word, 0xbfe0ec00, 0x0e002c00); /* SMOV and UMOV */
    return writing(to_general ? register_or_zero(word, 0) : ZERO_REGISTER);
}

static struct instruction decode_scalable(uint32_t word)
{
    if (matches(word, 0xffa0f000, 0x04205000)) /* ADDVL and ADDPL */
        return writing(bits(word, 0, 5));
    bool to_general =
        matches(word, 0xff20e000, 0x0420e000) || matches(word, 0xfffff000, 0x04bf5000) ||
        matches(word, 0xff30c000, 0x25208000) || matches(word, 0xff2ee000, 0x0520a000);
    return writing(to_general ? register_or_zero(word, 0) : ZERO_REGISTER);
}

struct instruction instruction_decode(uint32_t word, uint64_t address)
{
    unsigned group = bits(word, 25, 4);
    if (matches(group, 0xe, 0x8))
        return decode_immediate(word, address);
    if (matches(group, 0xe, 0xa))
        return decode_control(word, address);
    if (matches(group, 0x5, 0x4))
        return decode_memory(word);
    if (matches(group, 0x7, 0x5))
        return decode_register(word);
    if (matches(group, 0x7, 0x7))
        return decode_vector(word);
    return group == 2 ? decode_scalable(word) : (struct instruction){OP_TRAP};
}

uint32_t instruction_word(const struct code_reader *code, uint64_t address)
{
    uint32_t word;
    return address % sizeof word == 0 &&
                   code->read(code->context, address, &word, sizeof word) == sizeof word
               ? word
               : 0;
}

bool makes_system_call(const struct code_reader *code, uint64_t address, long number)
{
    struct instruction first = instruction_at(code, address);
    return first.operation == OP_CONSTANT && first.to == A64_X8 && first.amount == number &&
           instruction_word(code, address + INSTRUCTION_SIZE) == SUPERVISOR_CALL;
}
