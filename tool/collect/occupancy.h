/* Which of the recorded threads is on each CPU. Each change becomes a scheduling record. */
#pragma once

#include "process/process.h"
#include "profile/outlet.h"

/* A thread that is on a CPU at a time. */
struct moment {
    uint64_t time;
    unsigned cpu;
    struct process thread;
};

struct occupancy;

struct occupancy *occupancy_new(size_t cpu_count, struct outlet *outlet);
void occupancy_free(struct occupancy *self);

/* Until this is called, changes are only remembered. It writes each thread's last. */
void occupancy_start_writing(struct occupancy *self);

/* From this time on, every change will be told. */
void occupancy_begin(struct occupancy *self, uint64_t time);

/* A change may be told twice. `state` is one of USP_FXT_THREAD_*. */
void occupancy_create(struct occupancy *self, const struct moment *parent, struct process child);
void occupancy_enter(struct occupancy *self, const struct moment *moment);
void occupancy_leave(struct occupancy *self, const struct moment *moment, uint16_t state);

/* Changes will not be told for a while. Returns the number of threads that this concerns. */
size_t occupancy_forget(struct occupancy *self, uint64_t time);

/* Ends what is running, which may be a thread of `processes` that has never been switched. */
void occupancy_end(struct occupancy *self, uint64_t time, const GArray *processes);
