#include "runtimes/hotspot/compiled.h"
#include "runtimes/hotspot/scope.h"

struct stride compiled_step(struct emulator *emulator, const struct blob *blob,
                            struct machine_state *state)
{
    uint64_t start = state->pc, target = start;
    /* An intrinsic may be about to push the stack pointer from the register that it is kept in. */
    state->keeps_any_push = true;
    enum flow flow = emulate(emulator, state, &target);
    if (state->pc == start)
        return (struct stride){0};
    bool is_call = flow == FLOW_CALL;
    if (flow == FLOW_RETURN || (flow == FLOW_JUMP && !range_holds(blob->code, target)))
        return (struct stride){true, .is_certain = true, WORD_SIZE};
    if (flow == FLOW_LOST || (is_call && scopes_has_point(blob, state->pc)))
        return (struct stride){true, is_call, blob->frame_size != 0, blob->frame_size};
    return (struct stride){true, .target = flow == FLOW_JUMP || flow == FLOW_BRANCH ? target : 0,
                           flow != FLOW_JUMP};
}

bool link_of_later_state(const struct machine_state *state, int32_t size, struct link *link)
{
    struct value sp = state->registers[X86_RSP], fp = state->registers[X86_RBP];
    int32_t end = sp.offset + size;
    if (sp.symbol >= GENERAL_REGISTERS || end < WORD_SIZE)
        return false;
    struct value slot = sp;
    slot.offset = end - 2 * WORD_SIZE;
    const struct slot *saved = machine_slot_at(state, slot);
    bool is_in_register = size > WORD_SIZE
                              ? saved && value_equal(saved->content, (struct value){X86_RBP})
                              : value_equal(fp, (struct value){X86_RBP});
    if (!is_in_register && end < 2 * WORD_SIZE)
        return false;

    *link = link_of_sized_frame(end);
    if (is_in_register)
        link->fp = (struct spot){true, false, X86_RBP, 0};
    /* Some intrinsics move the stack pointer by a variable amount, and keep the old one. */
    if (!value_is_from(sp, X86_RSP))
        link->own_sp = (struct spot){true, sp.loaded, sp.symbol, sp.place};
    return true;
}
