#include "runtimes/runtimes.h"

const struct source_type *const code_sources[] = {
    &cpython_source,   /* frames alone */
    &hotspot_source,   /* names, lines and frames */
    &gdb_jit_source,   /* names, lines and rules */
    &julia_source,     /* names, lines and rules */
    &libunwind_source, /* rules */
    &libgcc_source,    /* rules */
    NULL,
};
