/* For --wall: samples the threads that are off their CPU, whether blocked or waiting for one. */
#pragma once

#include "capture/handover.h"

struct resting;

/* `describer` is the program describe_resting. Takes none of these; `handover` may be NULL. */
struct resting *resting_new(const struct capture_plan *plan, int describer, struct module *kernel,
                            struct handover *handover);
void resting_free(struct resting *self);

/* Whether this kernel can run the describer on a chosen thread alone. */
bool resting_is_possible(int describer);

/* What happens to each thread, in order of time. A look would not improve a final stack. */
void resting_begin(struct resting *self, struct process thread, uint64_t time);
void resting_set_stack(struct resting *self, pid_t tid, struct stack *stack, bool is_final);
void resting_set_cause(struct resting *self, pid_t tid, bool was_preempted);
void resting_end(struct resting *self, pid_t tid, uint64_t time);

/* For a thread that has just been sampled on a CPU, or with NULL, for one that has ended. */
void resting_note_running(struct resting *self, pid_t tid, struct stack *stack);

/* For a thread of which nothing is known from this time on, as when we attach. */
void resting_presume(struct resting *self, struct process thread, uint64_t time);

/* Some of the scheduler's records before this time are missing. */
void resting_doubt_all(struct resting *self, uint64_t time);

/* Counts the ticks up to a time by which all that happened has been told. */
void resting_catch_up(struct resting *self, uint64_t time);

/* After that: ends every rest, counting what was waiting for a look. */
void resting_finish(struct resting *self, uint64_t time);
