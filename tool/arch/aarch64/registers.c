#include "capture/registers.h"

#include "unwind/step.h"

const uint64_t perf_register_mask = ALL_REGISTERS;

struct registers registers_from_perf(const uint64_t *values)
{
    struct registers registers = {.known = ALL_REGISTERS};
    memcpy(registers.value, values, sizeof registers.value);
    return registers;
}

struct registers registers_from_call(const struct system_call *call)
{
    struct registers registers = {.value = {[REGISTER_SP] = call->sp, [REGISTER_PC] = call->pc},
                                  .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
    for (size_t i = 0; call->number != NO_SYSTEM_CALL && i < SYSTEM_CALL_ARGUMENTS; i++) {
        registers.value[i] = call->arguments[i];
        registers.known |= REGISTER_BIT(i);
    }
    return registers;
}

/* The kernel restores sp before the pc. A frame is known by the heading of its vector registers. */
bool arch_has_signal_frame(const struct frame_state *frame)
{
    const uint64_t place = 592, heading = 0x21046508001;
    uint64_t word;
    return frame_load(frame, frame->registers.value[REGISTER_SP] + place, &word) != OUTCOME_OK ||
           word == heading;
}
