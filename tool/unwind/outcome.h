/* How a step or a whole walk ended. */
#pragma once

#include <stdbool.h>

enum outcome {
    OUTCOME_OK, /* of a walk: it reached the first frame */
    OUTCOME_COPY_TOO_SHORT,
    OUTCOME_UNREADABLE_STACK,
    OUTCOME_UNKNOWN_REGISTER,
    OUTCOME_NO_RULE,
    OUTCOME_BAD_RULE,
    OUTCOME_BAD_RETURN_ADDRESS,
    OUTCOME_UNKNOWN_CODE,
    OUTCOME_CODE_CHANGED,
    OUTCOME_TOO_DEEP,
    OUTCOME_NOT_64_BIT,
    OUTCOME_FRAMES_NOT_COPIED, /* the runtime keeps its frames off the stack */
    OUTCOME_RUNTIME_IN_FLUX,   /* it was caught building or dropping a frame */

    /* There was no walk: the time is known from a clock alone. */
    OUTCOME_KERNEL_TIME,
    OUTCOME_THREAD_ENDED,
    OUTCOME_NOT_CAUGHT,
    OUTCOME_NOT_PAUSED,
    OUTCOME_RUNNABLE,
    OUTCOME_TOO_MANY_SWITCHES,
    OUTCOME_ALLOCATION_UNSEEN,
    OUTCOME_COUNT
};

/* The words in "[incomplete: ...]". Recordings and reports hold them, so they never change. */
const char *outcome_reason(enum outcome outcome);

/* Whether the walk would have gone further had the thread been standing still. */
static inline bool outcome_needs_pause(enum outcome outcome)
{
    return outcome == OUTCOME_COPY_TOO_SHORT || outcome == OUTCOME_CODE_CHANGED ||
           outcome == OUTCOME_FRAMES_NOT_COPIED || outcome == OUTCOME_KERNEL_TIME;
}
