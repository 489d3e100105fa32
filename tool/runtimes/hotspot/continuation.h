/*
 * A virtual thread that resumes gets back only its innermost frames. The rest stay in the Java
 * heap, in a list of chunks, and the last frame on the stack returns to a barrier that fetches
 * more. Below that is the entry: the frame from which the carrier thread runs it. One file per
 * architecture.
 *
 * Only a thread that is standing still, or a virtual one that is not mounted, can be followed
 * there.
 */
#pragma once

#include "runtimes/hotspot/heap.h"
#include "runtimes/hotspot/link.h"

/* Where this JVM keeps such things. */
struct continuations {
    const struct hotspot_vm *vm;
    GHashTable *carriers; /* a tid to the JavaThread that it was last seen to be */
    bool is_prepared;
    uint64_t entry_pc;
    int32_t entry;                                    /* its offset in a JavaThread; 0 if unknown */
    int32_t tail, owner, parent, top, bottom, frames; /* offsets in Java objects; 0 if unknown */
    int32_t size, arguments;  /* in a chunk that does not record its bottom */
    int32_t innermost, outer; /* a Thread's continuation, and the one that that runs in */
    struct java_heap heap;
};

void continuations_init(struct continuations *all, const struct hotspot_vm *vm);
void continuations_clear(struct continuations *all);

/* Once the JVM has started. */
void continuations_prepare(struct continuations *all);

/* The return address that stands for the frames in the heap, or 0. */
uint64_t continuation_barrier(const struct hotspot_vm *vm);

/* Whether the routine with this name copies frames back to the stack. */
bool continuation_is_thawed_by(const char *routine);

/* Sets the registers to those of the entry that is nearest to their stack pointer. */
bool continuation_find_entry(struct continuations *all, pid_t tid, struct registers *registers);

/* The object that an entry on that thread's stack is running, or 0. */
uint64_t continuation_of_entry(struct continuations *all, pid_t tid, uint64_t entry);

/* A position among the frames in the heap. */
struct frozen_frames {
    const struct continuations *all;
    uint64_t continuation;
    uint64_t chunk; /* 0 after the last frame */
    uint64_t link;  /* the field that led to it */
    uint64_t end;
};

/* These move `frame` to the first or next frame. They fail if that cannot be read. */
bool frozen_frames_start(struct frozen_frames *frozen, const struct continuations *all,
                         uint64_t continuation, struct frame_state *frame);
bool frozen_frames_next(struct frozen_frames *frozen, const struct link *link,
                        struct frame_state *frame);
