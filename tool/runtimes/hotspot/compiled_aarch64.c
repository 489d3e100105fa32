#include "runtimes/hotspot/compiled.h"
#include "runtimes/hotspot/scope.h"

struct stride compiled_step(struct emulator *emulator, const struct blob *blob,
                            struct machine_state *state)
{
    uint32_t word = instruction_word(emulator->code, state->pc);
    struct instruction one = instruction_decode(word, state->pc);
    machine_apply(state, &one);
    bool jumps = one.operation == OP_JUMP;
    if (one.operation == OP_RETURN || (jumps && !range_holds(blob->code, one.target)))
        return (struct stride){true, .is_certain = true};
    if (one.operation == OP_CALL && scopes_has_point(blob, state->pc))
        return (struct stride){true, true, true, blob->frame_size};
    return (struct stride){word != 0,
                           .target = jumps || one.operation == OP_BRANCH ? one.target : 0,
                           !instruction_ends_run(&one)};
}

/* Where the value is now that a register will have, or that a frame of some size will keep. */
static struct spot locate(const struct machine_state *state, uint8_t number, int32_t size,
                          int32_t slot)
{
    struct value value = size > 0 ? machine_load(state, (struct value){REGISTER_SP, .offset = slot})
                                  : state->registers[number];
    if (value_equal(value, (struct value){number}))
        return (struct spot){true, false, number, 0};
    bool is_saved = slot >= 0 && value_equal(value, (struct value){REGISTER_SP, true, slot});
    return (struct spot){is_saved, true, REGISTER_SP, slot};
}

bool link_of_later_state(const struct machine_state *state, int32_t size, struct link *link)
{
    struct value sp = state->registers[REGISTER_SP];
    int32_t end = sp.offset + size;
    struct link found = {locate(state, REGISTER_LINK, size, end - WORD_SIZE),
                         {true, false, REGISTER_SP, end},
                         locate(state, REGISTER_FP, size, end - 2 * WORD_SIZE)};
    if (!value_is_from(sp, REGISTER_SP) || end < 0 || !found.pc.exists)
        return false;
    *link = found;
    return true;
}
