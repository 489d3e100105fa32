#pragma once

#include "code/source.h"

extern const struct source_type gdb_jit_source, jit_index_source, jitdump_source, perf_map_source,
    inherited_source, libunwind_source, libgcc_source;

/* Those and the runtimes' own, by rank, and ending with NULL. */
const struct source_type *const *all_source_types(void);
