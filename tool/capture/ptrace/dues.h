/* For the pauser: how many periods each thread is owed, and handing them to the sink. */
#pragma once

#include "capture/ptrace/pauser_state.h"

uint64_t dues_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now);

/* A running thread's clock is read only at a stop, but cannot have gained on the time of day. */
bool dues_may_be_owed(const struct pauser *pauser, const struct thread *thread, uint64_t now);

uint64_t dues_pay(struct pauser *pauser, struct thread *thread, uint64_t periods);

/* Of a copied thread's periods: how many have had a copy, and what share have not. */
uint64_t dues_copied(const struct pauser *pauser, const struct thread *thread);
double dues_kernel_share(const struct pauser *pauser, const struct thread *thread);
void dues_end_copies(struct pauser *pauser, struct thread *thread);

void dues_label(struct pauser *pauser, struct thread *thread, uint64_t periods,
                enum outcome reason);

void dues_count_wait(struct pauser *pauser, const struct thread *thread, struct stack *stack,
                     uint64_t time, uint64_t periods, enum wait_kind kind);

void dues_count(struct pauser *pauser, struct thread *thread, struct stack *stack, uint64_t time,
                uint64_t periods);

/* Gives all that is owed to the stack that it has now. */
void dues_count_still(struct pauser *pauser, struct thread *thread, uint64_t now);

/* A thread that is still is known to have been so until then. Counts what is owed for that. */
void dues_count_held(struct pauser *pauser, struct thread *thread, uint64_t until);

/* For a sleeper that has run since the look that found `before`, which may be long ago. */
void dues_count_waking(struct pauser *pauser, struct thread *thread, const struct schedule *before,
                       bool is_blocked_again, uint64_t now);

void dues_count_recent(struct pauser *pauser, struct thread *thread, uint64_t now);

/* `stack` is NULL if none has been found in the kernel. */
void dues_count_kernel(struct pauser *pauser, struct thread *thread, struct stack *stack);

/* Gives up on the time that no later stack should stand for. */
void dues_limit(struct pauser *pauser, struct thread *thread);
