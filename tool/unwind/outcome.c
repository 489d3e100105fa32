#include "unwind/outcome.h"

const char *outcome_reason(enum outcome outcome)
{
    static const char *const reasons[OUTCOME_COUNT] = {
        [OUTCOME_COPY_TOO_SHORT] = "stack copy too short",
        [OUTCOME_UNREADABLE_STACK] = "unreadable stack",
        [OUTCOME_UNKNOWN_REGISTER] = "register not captured",
        [OUTCOME_NO_RULE] = "no unwind rule",
        [OUTCOME_BAD_RULE] = "bad unwind rule",
        [OUTCOME_BAD_RETURN_ADDRESS] = "bad return address",
        [OUTCOME_UNKNOWN_CODE] = "unknown code",
        [OUTCOME_CODE_CHANGED] = "code changed",
        [OUTCOME_TOO_DEEP] = "too deep",
        [OUTCOME_NOT_64_BIT] = "32-bit code",
        [OUTCOME_FRAMES_NOT_COPIED] = "interpreter frames not copied",
        [OUTCOME_RUNTIME_IN_FLUX] = "runtime between frames",
        [OUTCOME_KERNEL_TIME] = "time in the kernel",
        [OUTCOME_ALLOCATION_UNSEEN] = "allocated between samples",
        [OUTCOME_THREAD_ENDED] = "thread ended between samples",
        [OUTCOME_NOT_CAUGHT] = "not caught running",
        [OUTCOME_NOT_PAUSED] = "thread could not be paused",
        [OUTCOME_RUNNABLE] = "waiting for a CPU",
        [OUTCOME_TOO_MANY_SWITCHES] = "too many switches",
    };
    return reasons[outcome];
}
