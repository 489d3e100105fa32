#pragma once

#include "runtimes/beam/beam.h"

/* A struct crossing's: appends the frames of the Erlang process that a scheduler is running. */
enum outcome beam_cross(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                        struct frame_state *frame, struct walk *walk);

/* A source's `weave`: puts a process's frames in place of the dirty scheduler that works for it. */
void beam_weave(struct source *source, const struct snapshot *snapshot, struct walk *walk);
