/* Which IL each stretch of a method's instructions is from (vm/debuginfostore.cpp). */
#pragma once

#include "runtimes/dotnet/layout.h"

struct bound {
    uint32_t offset, il_offset;
};

/* These give an array of struct bound, in order, which is empty if there are none. */
GArray *bounds_of_compiled(const struct clr *clr, uint64_t debug_info);
GArray *bounds_of_precompiled(const struct clr *clr, uint64_t image, uint64_t header,
                              uint32_t function);

/* Whether compiled code can be replaced in mid-loop, which only that of the first tier can. */
bool bounds_have_patchpoints(const struct clr *clr, uint64_t debug_info);
