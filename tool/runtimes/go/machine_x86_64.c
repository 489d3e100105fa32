/* The functions that leave a stack and come back keep the frame pointer on the one that they left.
 */
#include "runtimes/go/machine.h"

enum {
    CALL_OPCODE = 0xe8,
    CALL_SIZE = 5,
    MAX_CALLER_FRAME = 2048,
};

const char *const go_entry_points[] = {"_rt0_amd64_linux", "_rt0_amd64", NULL};

/* The target of the direct call that ends at an address, or 0. */
static uint64_t call_target(const struct go_code *go, uint64_t end)
{
    uint8_t call[CALL_SIZE];
    int32_t distance;
    if (go->code.read(go->code.context, end - sizeof call, call, sizeof call) != sizeof call ||
        call[0] != CALL_OPCODE)
        return 0;
    memcpy(&distance, call + 1, sizeof distance);
    return end + distance;
}

/*
 * Where the frame pointer is still the caller's, as it always is up to Go 1.20, the return address
 * is somewhere below it. Earlier calls leave others there, so it must be the only one that fits.
 */
static enum outcome find_return_slot(const struct stack_switch *self,
                                     const struct frame_state *frame, uint64_t fp, uint64_t bias,
                                     uint64_t *found)
{
    const struct go_code *go = self->go;
    uint64_t word;
    enum outcome outcome = frame_load(frame, fp + WORD_SIZE, &word);
    if (outcome != OUTCOME_OK)
        return outcome;
    uint64_t callee = call_target(go, word - bias);
    *found = fp + WORD_SIZE;
    if (callee == self->frame.function.range.start)
        return OUTCOME_OK;

    unsigned fits = 0;
    struct go_function caller;
    for (int32_t size = WORD_SIZE;
         size < MAX_CALLER_FRAME && frame_load(frame, fp - size, &word) == OUTCOME_OK;
         size += WORD_SIZE) {
        if (call_target(go, word - bias) == self->frame.function.range.start &&
            go_table_function(go->table, word - bias, &caller) &&
            go_table_frame_size(go->table, &caller, word - bias - 1) == size &&
            (!callee || callee == caller.range.start)) {
            *found = fp - size;
            fits++;
        }
    }
    return fits == 1 ? OUTCOME_OK : OUTCOME_RUNTIME_IN_FLUX;
}

enum outcome go_cross_stacks(const struct stack_switch *self, uint64_t bias,
                             struct frame_state *frame, struct walk *walk)
{
    uint64_t fp, slot, pc;
    enum outcome outcome = frame_register(frame, REGISTER_FP, &fp);
    walk->lacked_register |= outcome == OUTCOME_UNKNOWN_REGISTER;
    if (outcome == OUTCOME_OK)
        outcome = find_return_slot(self, frame, fp, bias, &slot);
    if (outcome == OUTCOME_OK)
        outcome = frame_load(frame, slot, &pc);
    if (outcome != OUTCOME_OK)
        return outcome;
    frame->registers = (struct registers){
        .value = {[REGISTER_FP] = fp, [REGISTER_SP] = slot + WORD_SIZE, [REGISTER_PC] = pc},
        .known = REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC),
        .in_memory = slot > fp ? REGISTER_BIT(REGISTER_FP) : 0,
    };
    return OUTCOME_OK;
}

/* A frame starts with the caller's frame pointer. No other register is kept across a call. */
struct rule go_rule_for_frame(const struct go_code *go G_GNUC_UNUSED, const struct go_frame *frame)
{
    struct rule rule = {.kind = frame->is_injected ? RULE_INJECTED : RULE_OFFSET,
                        .base = REGISTER_SP,
                        .offset = frame->size + WORD_SIZE,
                        .lost_mask = CALLEE_SAVED & ~REGISTER_BIT(REGISTER_FP)};
    if (frame->size > 0)
        rule_add_saved(&rule, REGISTER_FP, -2 * (int64_t)WORD_SIZE);
    return rule;
}
