/* See fasttrap.h. */
#pragma once

static const uint8_t trap_instruction[] = {0x00, 0x00, 0x20, 0xd4}; /* brk #0 */

static inline uint8_t *trap_address(uint8_t *recorded, bool is_enabled_site)
{
    CHECK((uintptr_t)recorded % 4 == 0);
    CHECK(*(uint32_t *)recorded == (is_enabled_site ? 0xd2800000 : 0xd503201f));
    return recorded;
}

static inline uint8_t *trap_that_was_hit(const ucontext_t *context)
{
    return (uint8_t *)context->uc_mcontext.pc;
}

/* The kernel gives a script only the first five. The rest are read as it reads a function's. */
static inline uint64_t trap_argument(const ucontext_t *context, unsigned index)
{
    const mcontext_t *machine = &context->uc_mcontext;
    return index < 8 ? machine->regs[index] : ((uint64_t *)machine->sp)[index - 8];
}

static inline void trap_answer_enabled(ucontext_t *context)
{
    context->uc_mcontext.regs[0] = 1;
}

static inline void trap_resume_at(ucontext_t *context, const uint8_t *address)
{
    context->uc_mcontext.pc = (uintptr_t)address;
}
