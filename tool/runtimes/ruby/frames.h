/* The control frames of the fiber that a snapshot shows. */
#pragma once

#include "runtimes/ruby/objects.h"

struct ruby_frame {
    enum {
        RUNS_RUBY,
        RUNS_C_METHOD,
        RUNS_C_BLOCK, /* which Ruby's backtraces leave out */
        RUNS_UNKNOWN,
    } runs;
    bool is_method;
    bool is_entry; /* the first that one call of vm_exec() runs */
    uint64_t pc, iseq;
    uint64_t method; /* the entry of the method that it runs or is written in, if there is one */
};

struct ruby_frames {
    const struct ruby_heap *heap;
    GArray *list; /* of struct ruby_frame, outermost first */
    bool is_too_deep;
    uint64_t context_slot; /* where vm_exec() was last seen to keep the context, from its sp */
    GByteArray *controls, *values;
    uint64_t values_start;
};

void ruby_frames_init(struct ruby_frames *frames, const struct ruby_heap *heap);
void ruby_frames_clear(struct ruby_frames *frames);

/* Given the extent of the native stack, and of a frame of vm_exec() in it. False if none is found.
 */
bool ruby_frames_read(struct ruby_frames *frames, struct range stack, struct range exec,
                      bool skips_top);
