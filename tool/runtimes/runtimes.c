#include "runtimes/runtimes.h"

#include "launch/setting.h"

const struct source_type *const code_sources[] = {
    &cpython_source,   /* frames alone */
    &hotspot_source,   /* names, lines and frames */
    &llvm_source,      /* advice alone */
    &jit_index_source, /* names, lines and rules */
    &gdb_jit_source,   /* names, lines and rules */
    &julia_source,     /* names, lines and rules */
    &jitdump_source,   /* names, and perhaps lines and rules */
    &perf_map_source,  /* names */
    &libunwind_source, /* rules */
    &libgcc_source,    /* rules */
    &node_source,      /* rules, where there are no others */
    &dotnet_source,    /* likewise */
    NULL,
};

const struct launch_setting *const launch_settings[] = {&node_setting, &dotnet_setting, NULL};
