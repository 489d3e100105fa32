/* Walks the frames of a stack that are in the code cache. */
#pragma once

#include "runtimes/hotspot/place.h"

/* As in struct crossing. */
enum outcome hotspot_walk(struct hotspot *jvm, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk);
