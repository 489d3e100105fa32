#include "runtimes/julia/context.h"

enum {
    ROTATION = 17
};

static uint64_t unscramble(uint64_t word, uint64_t guard)
{
    return (word >> ROTATION | word << (64 - ROTATION)) ^ guard;
}

bool julia_read_context(struct steady_reader *reader, uint64_t address, uint64_t guard,
                        struct range stack, struct registers *registers)
{
    static const uint8_t order[] = {X86_RBX, X86_RBP, X86_R12, X86_R13,
                                    X86_R14, X86_R15, X86_RSP, X86_RIP};
    uint64_t saved[sizeof order], *value = registers->value;
    if (!steady_read(reader, address, saved, sizeof saved))
        return false;
    *registers = (struct registers){0};
    for (size_t i = 0; i < sizeof order; i++) {
        value[order[i]] = saved[i];
        registers->known |= REGISTER_BIT(order[i]);
    }
    if (range_holds(stack, value[X86_RSP]))
        return true;
    value[X86_RBP] = unscramble(value[X86_RBP], guard);
    value[X86_RSP] = unscramble(value[X86_RSP], guard);
    value[X86_RIP] = unscramble(value[X86_RIP], guard);
    return range_holds(stack, value[X86_RSP]);
}
