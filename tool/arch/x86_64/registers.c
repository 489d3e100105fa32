#include "capture/registers.h"

#include "unwind/step.h"

/* ax, bx, cx, dx, si, di, bp, sp and ip are bits 0 to 8; r8 to r15 are bits 16 to 23. */
const uint64_t perf_register_mask = 0xff01ff;

struct registers registers_from_perf(const uint64_t *values)
{
    static const uint8_t order[REGISTER_COUNT] = {
        X86_RAX, X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_RBP, X86_RSP, X86_RIP,
        X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15};
    struct registers registers = {.known = ALL_REGISTERS};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers.value[order[i]] = values[i];
    return registers;
}

struct registers registers_from_call(const struct system_call *call)
{
    static const uint8_t order[SYSTEM_CALL_ARGUMENTS] = {X86_RDI, X86_RSI, X86_RDX,
                                                         X86_R10, X86_R8,  X86_R9};
    struct registers registers = {.value = {[REGISTER_SP] = call->sp, [REGISTER_PC] = call->pc},
                                  .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
    for (size_t i = 0; call->number != NO_SYSTEM_CALL && i < SYSTEM_CALL_ARGUMENTS; i++) {
        registers.value[order[i]] = call->arguments[i];
        registers.known |= REGISTER_BIT(order[i]);
    }
    return registers;
}

/* Its frame bears no mark to go by. */
bool arch_has_signal_frame(const struct frame_state *frame G_GNUC_UNUSED)
{
    return true;
}
