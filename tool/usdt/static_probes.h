/* Records the probes that programs were compiled with. That takes BPF; see static_probes.c. */
#pragma once

#include "capture/engine.h"
#include "output/diagnostics.h"

#define STATIC_PROBES_USER "recording static probes" /* starts the error of static_probes_new() */

struct static_probes;

/* `patterns` is from probe_patterns_join(). It and the diagnostics must outlast the result. */
struct static_probes *static_probes_new(const struct capture_plan *plan, const char *patterns,
                                        bool with_stacks, struct diagnostics *diagnostics,
                                        GError **error);
void static_probes_free(struct static_probes *self);

/* Returns once the target's probes are attached. Its threads inherit the caller's signal mask. */
void static_probes_start(struct static_probes *self);

/* The rest are for the thread that has the diagnostics's shared writer. */

/* Tells of another target. */
void static_probes_add(struct static_probes *self, pid_t pid);

/* Writes the hits so far. Returns when to call it again. */
uint64_t static_probes_run(struct static_probes *self);

/* Writes the rest, and leaves every probe as it was. */
void static_probes_finish(struct static_probes *self);

/* A bit for each pattern that has matched. */
uint64_t static_probes_matched(const struct static_probes *self);
