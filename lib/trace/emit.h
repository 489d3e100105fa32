/* A probe's hits, as events for the recorder and not for the program's own trace. */
#pragma once

#include "sys/compiler.h"
#include "trace/emitter.h"
#include "trace/encode.h"

/* The event must have a `probe_shape`. */
void usp_emit_hit(const struct event *hit);

/*
 * The same for a known shape of numbers alone, in two steps. The first returns where the values go,
 * or NULL if the hit is still to be emitted. With `needs_counter`, neither makes a call.
 */
static USP_ALWAYS_INLINE uint64_t *begin_hit(uint64_t cached_shape, size_t count,
                                             bool needs_counter)
{
    struct lane *lane = &usp_emitter.lanes[0][SESSION_RECORDER];
    uint32_t serial = cached_shape >> 32, shape = cached_shape;
    if (USP_UNLIKELY(usp_emitter.level != 0 || shape == SHAPE_INLINE))
        return NULL;
    set_level(1);
    if (USP_UNLIKELY(!lane_is_ready(lane, serial, 2 + count) ||
                     (needs_counter && !lane->uses_counter))) {
        set_level(0);
        return NULL;
    }
    uint64_t *at = lane->at;
    at[0] = event_head(USP_FXT_INSTANT, 2 + count, shape) | HEAD_IS_HIT;
    return at + 2;
}

static USP_ALWAYS_INLINE void end_hit(uint64_t *values, size_t count, bool needs_counter)
{
    struct lane *lane = &usp_emitter.lanes[0][SESSION_RECORDER];
    uint64_t *at = values - 2;
    at[1] = read_time(needs_counter || lane->uses_counter);
    lane_commit(lane, at, 2 + count);
    set_level(0);
}
