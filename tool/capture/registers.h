/* The forms in which the kernel gives out registers. One file per architecture. */
#pragma once

#include "process/system_call.h"
#include "unwind/snapshot.h"

/* For perf_event_attr.sample_regs_user; it selects REGISTER_COUNT of them. */
extern const uint64_t perf_register_mask;
struct registers registers_from_perf(const uint64_t *values);

/* The few that /proc/PID/syscall shows. */
struct registers registers_from_call(const struct system_call *call);
