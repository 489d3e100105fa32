/* See fasttrap.h. */
#pragma once

static const uint8_t trap_instruction[] = {0xcc};

static inline uint8_t *trap_address(uint8_t *recorded, bool is_enabled_site)
{
    const char *expected = is_enabled_site ? "\x33\xc0\x90\x90\x90" : "\x90\x0f\x1f\x40\x00";
    CHECK(memcmp(recorded - 1, expected, 5) == 0);
    return is_enabled_site ? recorded + 2 : recorded - 1;
}

static inline uint8_t *trap_that_was_hit(const ucontext_t *context)
{
    return (uint8_t *)context->uc_mcontext.gregs[REG_RIP] - sizeof trap_instruction;
}

static inline uint64_t trap_argument(const ucontext_t *context, unsigned index)
{
    static const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9};
    const greg_t *values = context->uc_mcontext.gregs;
    return index < 6 ? values[registers[index]] : ((greg_t *)values[REG_RSP])[index - 6];
}

static inline void trap_answer_enabled(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RAX] = 1;
}

static inline void trap_resume_at(ucontext_t *context, const uint8_t *address)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)address;
}
