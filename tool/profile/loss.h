/* What a recording can fail to hold. The file and reports know each by its reason. */
#pragma once

#include "trace/layout.h"

enum loss_unit {
    UNIT_SAMPLES,
    UNIT_EVENTS,
    UNIT_MILLISECONDS,
};

enum loss_type {
    LOST_IN_LIBRARY, /* plus any enum loss_reason */
    LOST_RING_FULL = LOST_IN_LIBRARY + LOSS_REASONS,
    LOST_THROTTLED,
    LOST_RECORDER_LATE,
    LOST_TIMER_LATE,
    LOST_WRITING_BEHIND,
    LOST_UNWRITTEN_SAMPLES,
    LOST_UNWRITTEN_EVENTS,
    LOST_HITS_RING_FULL,
    LOST_HITS_UNFOLLOWED,
    LOST_HITS_OF_CHILD,
    LOST_HITS_OF_LIBRARY,
    LOST_SCHEDULING,
    LOST_ALLOCATIONS,
    LOSS_TYPE_COUNT
};

const char *loss_reason(enum loss_type type);

/* One that this release does not know is of samples, as all that earlier ones had besides were. */
enum loss_unit loss_unit_of(const char *reason);
