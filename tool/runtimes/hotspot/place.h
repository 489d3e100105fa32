/* All that a walk needs to know of one pc in the code cache, worked out once. */
#pragma once

#include "runtimes/hotspot/hotspot.h"

struct place {
    struct link link; /* its `pc` does not exist if the caller cannot be found from here */
    struct rule rule; /* instead, for a routine that preserves registers as C functions do */
    enum blob_kind kind;
    enum frame_tier tier;
    uint64_t frame; /* its address in that tier's module, unless the link has a method */
    bool follows_call;
    bool resumes_method; /* Java methods return here */
    bool rewrites_stack; /* it deoptimises or passes on an exception, changing return addresses */
    bool is_yielding;    /* it is copying a virtual thread's frames to the heap */
    bool is_thawing;     /* it is copying them back, to just above the entry */
    bool is_barrier;     /* not a frame: a virtual thread's next one is in the heap */
    struct spot original_pc; /* exists if the frame is deoptimised, and then nothing else is set */
};

/* The result is valid until the next call. */
enum outcome hotspot_find_place(struct hotspot *jvm, site_key key, struct moment moment,
                                const struct place **place);

/* The address that shows an interpreted frame. `bytecode` is an address, or 0 for none. */
uint64_t hotspot_interpreted_frame(struct hotspot *jvm, struct java_method *method,
                                   uint64_t bytecode);
