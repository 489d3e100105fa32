/* What the search in compiled.c asks of an architecture. One file for each. */
#pragma once

#include "arch/emulate.h"
#include "runtimes/hotspot/link.h"

struct stride {
    bool is_readable, is_call;
    bool is_certain; /* the path ends here, where the frame has this size */
    int32_t size;
    uint64_t target; /* or else it goes there, if that is not 0, and perhaps on */
    bool goes_on;
};

/* Applies the instruction at the state's pc, and moves the pc past it. */
struct stride compiled_step(struct emulator *emulator, const struct blob *blob,
                            struct machine_state *state);

/* The link now, from a later state in which the frame has this size. */
bool link_of_later_state(const struct machine_state *state, int32_t size, struct link *link);
