/* A request to stop a thread, in memory that the recorder and the supervisor share. */
#pragma once

#include "process/process.h"
#include "unwind/snapshot.h"

enum stop_state {
    STOP_FREE,
    STOP_ASKED,
    STOP_HELD,     /* the thread stands still */
    STOP_DECLINED, /* not now: it has gone, is about to be traced, or could wait no longer */
    STOP_REFUSED,  /* a debugger holds it, or it is no longer ours */
    STOP_RELEASED, /* by the recorder, for the supervisor to free */
};

struct stop {
    _Atomic enum stop_state state;
    struct process thread;
    uint64_t patience;

    /* Once it is held. */
    uint64_t interrupted_at, held_at;
    struct registers registers;
    bool was_in_kernel; /* in a system call or a fault */
    bool has_faulted;   /* the second, if that can be told */
    bool was_waiting;   /* in a call that had not used the CPU for a while, or was about not to */
    unsigned detours;   /* further stops on its way back into that call */
};
