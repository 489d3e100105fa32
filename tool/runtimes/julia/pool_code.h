/* What the instructions of Julia's allocator for small objects say. One file per architecture. */
#pragma once

#include "arch/arch.h"

struct pool_code {
    uint32_t all_bytes, pool_calls; /* where it counts these, */
    int state_register;             /* from the thread's state */
    int type_register;              /* a callee-saved one that keeps its fourth argument, or -1 */
    uint64_t page_end;              /* where it has filled the last gap of a page, or 0 */
    int page_register;
};

struct pool_code julia_read_pool_code(const struct code_reader *code, uint64_t function);
