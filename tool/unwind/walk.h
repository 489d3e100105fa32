/* From a snapshot to the sites of its stack. */
#pragma once

#include "unwind/frame.h"
#include "unwind/sites.h"

enum {
    MAX_FRAMES = 65536
};

struct walked_frame {
    struct site *site;
    uint64_t sp;
};

struct walk {
    enum outcome outcome;
    bool inferred;        /* some step did not come from a table */
    bool lacked_register; /* a table asked for a register that the snapshot did not have */
    bool needs_pause;     /* a copy of the stack would not have done, or soon will not */
    uint64_t task;        /* as a runtime has found it (profile/tasks.h), or 0 */
    size_t depth;
    struct walked_frame frames[MAX_FRAMES]; /* innermost first */
};

/* A runtime's walker, for frames that cannot be unwound or named by their pc alone. */
struct crossing {
    /*
     * Appends the frame at `key` and those of its callers that are the runtime's, and leaves
     * `frame` at the first return address that is not. It answers for the lifetime of their code.
     */
    enum outcome (*cross)(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk);
};

void walk_stack(struct sites *sites, const struct snapshot *snapshot, struct walk *walk);

/*
 * A function that leaves the frame pointer alone would seem to have been called by a more distant
 * ancestor. The frames so skipped would have left return addresses below the frame pointer.
 */
bool walk_frame_pointer_is_own(struct sites *sites, const struct frame_state *frame);
