/* The bytes that objects take up in .NET's heap, with the gaps between them. */
#pragma once

#include "runtimes/dotnet/layout.h"

/* It starts zeroed. */
struct dotnet_heap {
    uint64_t description; /* the address of the collector's GcDacVars, once it is found */
    unsigned searches;
};

/* 0 during a collection. */
uint64_t dotnet_heap_size(struct dotnet_heap *heap, const struct clr *clr);
