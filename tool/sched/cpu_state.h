/* Which of the recorded threads is on each CPU. Each change becomes a scheduling record. */
#pragma once

#include "process/process.h"
#include "profile/shared_writer.h"

/* A thread that is on a CPU at a time. */
struct moment {
    uint64_t time;
    unsigned cpu;
    struct process thread;
};

struct cpu_state;

struct cpu_state *cpu_state_new(size_t cpu_count, struct shared_writer *shared_writer);
void cpu_state_free(struct cpu_state *self);

/* Until this is called, changes are only remembered. It writes each thread's last. */
void cpu_state_start_writing(struct cpu_state *self);

/* From this time on, every change will be told. */
void cpu_state_begin(struct cpu_state *self, uint64_t time);

/* A change may be told twice. `state` is one of USP_FXT_THREAD_*. */
void cpu_state_create(struct cpu_state *self, const struct moment *parent, struct process child);
void cpu_state_enter(struct cpu_state *self, const struct moment *moment);
void cpu_state_leave(struct cpu_state *self, const struct moment *moment, uint16_t state);

/* Changes will not be told for a while. Returns the number of threads that this concerns. */
size_t cpu_state_forget(struct cpu_state *self, uint64_t time);

/* Ends what is running, which may be a thread of `processes` that has never been switched. */
void cpu_state_end(struct cpu_state *self, uint64_t time, const GArray *processes);
