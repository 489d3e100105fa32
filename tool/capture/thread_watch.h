/* What /proc tells of a thread without disturbing it. */
#pragma once

#include "capture/registers.h"
#include "process/process.h"

struct thread_watch {
    struct process thread;
    int schedstat, syscall; /* kept open if they can be spared, since they are read so often */
};

struct schedule {
    uint64_t running; /* nanoseconds; exact only while it is off the CPU */
    uint64_t waiting; /* for a CPU */
    uint64_t turns;   /* how often it has been given one */
};

enum thread_state {
    THREAD_RUNNABLE,
    THREAD_BLOCKED,
    THREAD_HIDDEN, /* gone, or no longer ours to read */
};

void thread_watch_init(struct thread_watch *watch, struct process thread);
void thread_watch_close(struct thread_watch *watch);

/* False once the thread is gone. */
bool thread_watch_schedule(struct thread_watch *watch, struct schedule *schedule);

/* Fills in the call if the thread is blocked. */
enum thread_state thread_watch_state(struct thread_watch *watch, struct system_call *call);

static inline bool schedule_has_run(const struct schedule *before, const struct schedule *after)
{
    return before->turns != after->turns || before->running != after->running;
}
