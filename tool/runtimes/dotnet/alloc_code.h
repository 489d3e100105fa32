/*
 * The runtime has no symbols, so GCHeap::Alloc is known by what its instructions do. One file per
 * architecture.
 */
#pragma once

#include <glib.h>

#include "code/module.h"

struct alloc_code {
    uint64_t function;
    uint64_t refill; /* the call for more space for small objects, which has these arguments: */
    int context_register, size_register;
    uint64_t large; /* where a large object's size is added to the thread's count, from: */
    int large_register;
};

/* An array of struct alloc_code: the workstation collector's and the server's. */
GArray *dotnet_find_alloc_code(struct module *library);
