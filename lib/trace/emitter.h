/* A thread's state as it emits events, and what probes need of it. emit.c explains the levels. */
#pragma once

#include "sys/thread.h"
#include "trace/encode.h"

enum {
    LEVELS = 3,
};

struct emitter {
    volatile uint32_t level; /* how many events this thread is in the middle of */
    bool hooked;             /* it will leave its pools when it exits */
    struct lane lanes[LEVELS][SESSIONS];
    char name[THREAD_NAME_SIZE];
};

extern USP_THREAD_LOCAL struct emitter usp_emitter;

static inline uint32_t gate(void)
{
    return __atomic_load_n(&usp_trace_gate, __ATOMIC_RELAXED);
}

static inline void set_level(uint32_t level)
{
    atomic_signal_fence(memory_order_seq_cst);
    usp_emitter.level = level;
    atomic_signal_fence(memory_order_seq_cst);
}

/* The serial number of the recorder's pool, or 0 if there is no recorder. Answers an invitation. */
uint32_t usp_emit_find_recorder(void);

/* The same, without a call while this thread holds a pool that a live recorder has adopted. */
static inline uint32_t emit_recorder_serial(void)
{
    uint32_t serial = 0;
    if (__builtin_expect(usp_emitter.level == 0, true)) {
        set_level(1);
        const struct pool *pool = usp_emitter.lanes[0][SESSION_RECORDER].pool;
        uint32_t status =
            pool ? atomic_load_explicit(&pool->view.header->status, memory_order_relaxed) : 0;
        if (status & POOL_OPEN && status != POOL_OPEN)
            serial = pool->serial;
        set_level(0);
    }
    return __builtin_expect(serial != 0, true) ? serial : usp_emit_find_recorder();
}

/* Gives the recorder, and not the program's own trace, an event that has a `probe_shape`. */
void usp_emit_hit(const struct event *hit);

/* The same for a known shape of numbers alone. False if the hit is still to be emitted. */
static inline bool emit_hit_quickly(uint64_t cached_shape, const uint64_t *values, size_t count)
{
    struct lane *lane = &usp_emitter.lanes[0][SESSION_RECORDER];
    uint32_t serial = cached_shape >> 32, shape = cached_shape;
    if (__builtin_expect(usp_emitter.level != 0 || shape == SHAPE_INLINE, false))
        return false;
    set_level(1);
    bool can = lane_is_ready(lane, serial, 2 + count);
    if (__builtin_expect(can, true)) {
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
