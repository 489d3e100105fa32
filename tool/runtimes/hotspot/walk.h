/* Walks the frames of a stack that are in the code cache. */
#pragma once

#include "runtimes/hotspot/place.h"

/* As in struct crossing. */
enum outcome hotspot_walk(struct hotspot *jvm, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk);

/* Appends all the frames of a continuation that is on no thread. */
enum outcome hotspot_walk_unmounted(struct hotspot *jvm, const struct continuations *all,
                                    uint64_t continuation, struct stack_window *heap,
                                    struct walk *walk);
