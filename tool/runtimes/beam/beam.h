/* One emulator, and what its walker and its recipe both go by. */
#pragma once

#include "jit/registry.h"
#include "runtimes/beam/frames.h"

enum {
    BEAM_CURRENT_PROCESS = 0xa8, /* in a scheduler's data */
    BEAM_MARK_PROCESS = 0xbe,
    BEAM_DIRTY_JOBS = 3,
};

struct beam {
    struct registry registry;
    struct crossing crossing;
    uint64_t descriptor; /* 0 until it is found */
    unsigned hunts;
    GPtrArray *arrivals; /* the code that the poll under way has found */
    guint arrival_count; /* by all polls */

    bool has_started, is_read, has_frame_pointers;
    struct beam_fields fields;
    uint64_t scheduler_slot; /* where a thread keeps its scheduler's data, from its pointer */
    struct range dirty_loop, dirty_jobs[BEAM_DIRTY_JOBS]; /* in the emulator's file */

    GHashTable *keepers; /* by pc */
    uint32_t margin;     /* how far a stack may have grown since its process was told its top */
    bool has_read_copy;
};
