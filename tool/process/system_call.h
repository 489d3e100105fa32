/* A system call that a thread is in. */
#pragma once

#include "process/process.h"

enum {
    SYSTEM_CALL_ARGUMENTS = 6,
    NO_SYSTEM_CALL = -1
};

struct system_call {
    long number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t sp, pc;
};

/* Whether the call does nothing but wait. */
bool system_call_waits(long number);

/* Whether a thread blocked in this call can be stopped without its deadline moving. */
bool system_call_resumes(const struct system_call *call);
