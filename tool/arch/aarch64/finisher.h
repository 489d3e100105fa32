/*
 * The stub in which a thread makes the remainder of a cut call, with a frame below its stack
 * pointer. It leaves every register as the whole call would have, but for x17, through which it
 * returns. rt_sigreturn would need none, but takes a frame too large for a coroutine's stack.
 */
#pragma once

#include "supervisor/remainder.h"
#include "unwind/snapshot.h"

/* Where the remainder's data will be, and free until then. */
uint64_t finisher_room(const struct registers *registers);

/* False if the program might miss x17, or a guarded control stack would refuse the return. */
bool finisher_can_return(struct process thread, const struct registers *registers);

/* From the registers with which a call has returned, and the first argument that it had. */
bool finisher_enter(struct process thread, struct registers *registers, uint64_t first,
                    const struct remainder *remainder);

/* If it is a remainder that has returned, makes it look like the program's own call again. */
void finisher_leave(struct process thread, struct registers *registers, uint64_t *first);

/* If the snapshot is in the stub, puts it back at that call. */
void finisher_hide(struct snapshot *snapshot);
