#include "runtimes/runtimes.h"

const struct source_type *const code_sources[] = {
    &cpython_source, &gdb_jit_source, &julia_source, &libunwind_source, &libgcc_source, NULL,
};
