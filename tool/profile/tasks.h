/*
 * A task is a number that a walk can see at a sample's own moment, and that a binding can work out
 * from inside. Two live tasks of a process never share one, but a new task may get a dead one's.
 * Events name theirs in a pointer argument.
 */
#pragma once

/* Of a span that holds only what its task does, on whichever threads. */
#define TASK_ARGUMENT "[task]"

/* Of any other event. */
#define IN_TASK_ARGUMENT "[in task]"

/*
 * Of an instant that is the true end of its task's innermost span of that name. A thread's span
 * cannot end on another thread or out of turn, so its own end is marked as lost.
 */
#define ENDS_SPAN_ARGUMENT "[ends span]"

enum {
    NO_TASK,
    THREADS_OWN_TASK, /* what a thread runs outside any other; its samples name none */
};
