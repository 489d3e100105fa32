/* A system call that a thread is in. */
#pragma once

#include "process/process.h"
#include "profile/frame.h"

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

/* What a thread that is blocked in a call waits for, or else how to find that out. */
struct call_meaning {
    enum wait_kind kind;
    enum {
        CLUE_NONE,
        CLUE_DESCRIPTOR,  /* the first argument */
        CLUE_POLL_LIST,   /* the first two */
        CLUE_SELECT_SETS, /* the first four */
        CLUE_DEPTH,       /* `kind` holds if the sleep is uninterruptible */
    } clue;
};

struct call_meaning system_call_meaning(long number);

/* Whether this is the kernel's stand-in for a call that a stop has interrupted. */
bool system_call_is_restart(long number);
