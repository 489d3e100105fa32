/* A probe's hits, as events for the recorder and not for the program's own trace. */
#pragma once

#include "sys/compiler.h"
#include "trace/emitter.h"
#include "trace/encode.h"

/* The event must have a `probe_shape`. */
void usp_emit_hit(const struct event *hit);

/* The same for a known shape of numbers alone. False if the hit is still to be emitted. */
static inline bool emit_hit_quickly(uint64_t cached_shape, const uint64_t *values, size_t count)
{
    struct lane *lane = &usp_emitter.lanes[0][SESSION_RECORDER];
    uint32_t serial = cached_shape >> 32, shape = cached_shape;
    if (USP_UNLIKELY(usp_emitter.level != 0 || shape == SHAPE_INLINE))
        return false;
    set_level(1);
    bool can = lane_is_ready(lane, serial, 2 + count);
    if (USP_LIKELY(can)) {
        uint64_t *at = lane->at;
        at[0] = event_head(USP_FXT_INSTANT, 2 + count, shape) | HEAD_IS_HIT;
        at[1] = read_time(lane->uses_counter);
        for (size_t i = 0; i < count; i++)
            __atomic_store_n(&at[2 + i], values[i], __ATOMIC_RELAXED); /* or it becomes a memcpy */
        lane_commit(lane, at, 2 + count);
    }
    set_level(0);
    return can;
}
