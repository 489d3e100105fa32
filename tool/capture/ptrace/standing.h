/* For the pauser: reads a thread that stands still, as a blocked one does without a stop. */
#pragma once

#include "capture/ptrace/pauser_state.h"

/* Names are set soon after a thread starts, and seldom later. */
void standing_update_name(struct pauser *pauser, struct thread *thread, uint64_t now);

struct walk_result standing_unwind(struct pauser *pauser, const struct thread *thread,
                                   struct registers registers);

void standing_note_wait(struct thread *thread, const struct system_call *call);

/* False if that takes a stop. */
bool standing_sample_blocked(struct pauser *pauser, struct thread *thread,
                             const struct system_call *call, uint64_t now);

/*
 * A stop does not end a wait for storage, all of which would go to the place where it stops. False
 * if the thread is in no such wait.
 */
bool standing_look_at_awaited(struct pauser *pauser, struct thread *thread,
                              const struct schedule *before);
