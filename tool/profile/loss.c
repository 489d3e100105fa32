#include "profile/loss.h"

#include <string.h>

#include "trace/transcribe.h"

static const struct {
    const char *reason;
    enum loss_unit unit;
} losses[LOSS_TYPE_COUNT] = {
    [LOST_RING_FULL] = {"ring was full", UNIT_SAMPLES},
    [LOST_THROTTLED] = {"throttled by the kernel", UNIT_SAMPLES},
    [LOST_RECORDER_LATE] = {"recorder was late", UNIT_SAMPLES},
    [LOST_TIMER_LATE] = {"timer was late", UNIT_SAMPLES},
    [LOST_WRITING_BEHIND] = {"writing fell behind", UNIT_SAMPLES},
    [LOST_UNWRITTEN_SAMPLES] = {"file could not be written", UNIT_SAMPLES},
    [LOST_UNWRITTEN_EVENTS] = {"events (file could not be written)", UNIT_EVENTS},
    [LOST_HITS_RING_FULL] = {"probe hits (ring was full)", UNIT_EVENTS},
    [LOST_HITS_UNFOLLOWED] = {"probe hits (process was not followed)", UNIT_EVENTS},
    [LOST_HITS_OF_CHILD] = {"milliseconds of probe hits (child was not yet attached)",
                            UNIT_MILLISECONDS},
    [LOST_HITS_OF_LIBRARY] = {"milliseconds of probe hits (library was not yet attached)",
                              UNIT_MILLISECONDS},
    [LOST_SCHEDULING] = {"milliseconds of scheduling (too many switches)", UNIT_MILLISECONDS},
    [LOST_ALLOCATIONS] = {"allocation samples (recorder was late)", UNIT_EVENTS},
};

const char *loss_reason(enum loss_type type)
{
    return losses[type].reason ?: usp_loss_name((enum loss_reason)(type - LOST_IN_LIBRARY));
}

enum loss_unit loss_unit_of(const char *reason)
{
    for (enum loss_type type = 0; type < LOSS_TYPE_COUNT; type++)
        if (strcmp(reason, loss_reason(type)) == 0)
            return losses[type].reason ? losses[type].unit : UNIT_EVENTS;
    return UNIT_SAMPLES;
}
