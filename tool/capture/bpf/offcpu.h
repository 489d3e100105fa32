/* For --wall: samples the threads that are off their CPU, whether blocked or waiting for one. */
#pragma once

#include "capture/bpf/records.h"
#include "capture/ptrace/fallback.h"

struct offcpu;

/* `describer` is the program describe_offcpu. Takes none of these; `handover` may be NULL. */
struct offcpu *offcpu_new(const struct capture_plan *plan, int describer, struct module *kernel,
                          struct ptrace_fallback *fallback);
void offcpu_free(struct offcpu *self);

/* Whether this kernel can run the describer on a chosen thread alone. */
bool offcpu_is_possible(int describer);

/* What happens to each thread, in order of time. A look would not improve a final stack. */
void offcpu_begin(struct offcpu *self, struct process thread, uint64_t time);
void offcpu_set_stack(struct offcpu *self, pid_t tid, struct stack *stack, bool is_final);
void offcpu_set_polled(struct offcpu *self, pid_t tid, enum polled polled);
void offcpu_set_cause(struct offcpu *self, pid_t tid, bool was_preempted);
void offcpu_end(struct offcpu *self, pid_t tid, uint64_t time);

/*
 * A tick that falls due during a switch is taken as the thread comes back, where the scheduler
 * chose to stop it. True if this is one, which has then been counted as part of the wait.
 */
bool offcpu_take_tick(struct offcpu *self, struct process thread, uint64_t time);

/* For a thread that has just been sampled on a CPU, or with NULL, for one that has ended. */
void offcpu_note_running(struct offcpu *self, pid_t tid, struct stack *stack);

/* For a thread of which nothing is known from this time on, as when we attach. */
void offcpu_presume(struct offcpu *self, struct process thread, uint64_t time);

/* Some of the scheduler's records before this time are missing. */
void offcpu_doubt_all(struct offcpu *self, uint64_t time);

/* All that happened by that time has been told. Now and then, counts the ticks up to it. */
void offcpu_catch_up(struct offcpu *self, uint64_t time);

/* After that: counts them now, as before another file. */
void offcpu_account(struct offcpu *self);

/* Or: ends every wait, counting what was waiting for a look. */
void offcpu_finish(struct offcpu *self, uint64_t time);
