#include "capture/perf/copy.h"

#include "capture/registers.h"

void perf_ask_for_copies(struct perf_event_attr *attributes)
{
    attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->sample_regs_user = perf_register_mask;
}

struct snapshot perf_copy_snapshot(const struct perf_identity *identity,
                                   const struct perf_copy *record, struct stack_window *window)
{
    struct snapshot snapshot = {identity->time, (pid_t)identity->pid, (pid_t)identity->tid,
                                .stack = window};
    *window = (struct stack_window){0};
    if (record->abi == PERF_SAMPLE_REGS_ABI_NONE)
        return snapshot;
    snapshot.registers = registers_from_perf(record->registers);
    snapshot.registers.is_32_bit = record->abi == PERF_SAMPLE_REGS_ABI_32;
    *window = (struct stack_window){snapshot.registers.value[REGISTER_SP], .bytes = record->stack};
    if (record->room)
        memcpy(&window->size, record->stack + record->room, sizeof window->size);
    return snapshot;
}
