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
    };
    return reasons[outcome];
}
