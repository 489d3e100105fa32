/* The frames at each place in the code between two snapshots. */
#pragma once

#include "runtimes/luajit/paths.h"

struct places {
    GArray *starts, *frames;
};

/* The facts' prototypes must outlive it. */
struct places *places_new(const struct stretch_facts *facts, GArray *clues);
void places_free(struct places *self);

struct trace_frames places_at(const struct places *self, uint32_t code_offset);
