/* The runtimes that unspool knows, and where it looks for generated code. */
#pragma once

#include "code/source.h"

extern const struct source_type cpython_source, dotnet_source, hotspot_source, julia_source,
    llvm_source, node_source;

/* Richest first, and ending with NULL. */
extern const struct source_type *const code_sources[];
