/* The forms in which the kernel gives out registers. One file per architecture. */
#pragma once

#include "unwind/snapshot.h"

enum {
    SYSTEM_CALL_ARGUMENTS = 6,
    NO_SYSTEM_CALL = -1
};

struct system_call {
    long number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t sp, pc;
};

/* For perf_event_attr.sample_regs_user; it selects REGISTER_COUNT of them. */
extern const uint64_t perf_register_mask;
struct registers registers_from_perf(const uint64_t *values);

/* The few that /proc/PID/syscall shows. */
struct registers registers_from_call(const struct system_call *call);

/*
 * Reads a thread that is in a ptrace stop, and the system call that it is leaving, if any. If the
 * stop has made that call fail with EINTR, arranges for it to be made again.
 */
bool registers_from_stop(pid_t tid, struct registers *registers, long *system_call);

/* Whether the call does nothing but wait. */
bool system_call_waits(long number);

/* Whether a thread blocked in this call can be stopped without its ever being able to tell. */
bool system_call_resumes(const struct system_call *call);
