/* Which method's code an address is in, found as the runtime's ExecutionManager finds it. */
#pragma once

#include "runtimes/dotnet/layout.h"
#include "runtimes/dotnet/windows_unwind.h"

struct managed_code {
    struct range extent;
    bool may_be_freed;
    const char *stub; /* its name if it is one, and then the rest is zero */

    uint64_t method; /* its MethodDesc */
    uint64_t base;   /* from which its parts count */
    GArray *parts;   /* of struct runtime_function: its body, and each of its handlers */

    uint64_t header; /* its own if it was compiled, and otherwise its image's */
    bool is_precompiled;
    uint32_t function; /* the number of its body, if it is precompiled */
};

#define PLAIN_STUB "stub"

/* False if none is there. Otherwise the parts, unless NULL, are the caller's. */
bool dotnet_find_code(const struct clr *clr, uint64_t address, struct managed_code *code);

/* Whether the address is in memory that the runtime has set aside for methods or stubs. */
bool dotnet_has_section(const struct clr *clr, uint64_t address);
