/* What this kernel does not tell a tracer about the system call that a stopped thread has left. */
#pragma once

#include "process/process.h"
#include "unwind/snapshot.h"

/* These leave the flags alone. */
bool thread_get_registers(struct process thread, struct registers *registers);
bool thread_put_registers(struct process thread, const struct registers *registers);

/* A number in the thread's `status` file, such as "SigCgt", read as hexadecimal. */
uint64_t thread_status(struct process thread, const char *field);

/* Of the last call that the thread made, whose result has replaced it in these registers. */
bool recall_first_argument(struct process thread, const struct registers *registers,
                           uint64_t *argument);

/*
 * Whether a signal's handler has returned to these very registers, from a frame just below `top`.
 * That frame is dead, and is spoiled so that it is found only once.
 */
bool take_signal_frame(struct process thread, const struct registers *registers, uint64_t top);

/* Whether the thread has a seccomp filter that we have not, which might kill it for a new call. */
bool has_own_filter(struct process thread);
