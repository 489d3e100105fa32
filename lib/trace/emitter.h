/*
 * A thread's lanes, and how they follow the pools that come and go. All of it is safe in a signal
 * handler.
 *
 * A handler may interrupt its thread halfway through an event. It could share that thread's lane
 * only if every event paid for atomic reservations, so it takes another: each level of interruption
 * has its own. Readers sort by time, and so put the handler's events back where they belong.
 */
#pragma once

#include <unspool/trace.h>

#include "sys/compiler.h"
#include "sys/thread.h"
#include "trace/lane.h"

enum {
    LEVELS = 3,
};

/* A thread's open spans in one session. Those that are no deeper than `floor` had earlier pools. */
struct open_spans {
    uint32_t serial; /* of the pool that took the last beginning */
    uint32_t depth, floor;
};

struct emitter {
    volatile uint32_t level; /* how many events this thread is in the middle of */
    bool hooked;             /* it will leave its pools when it exits */
    struct open_spans open[SESSIONS];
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

/* Arranges for a thread's chunks to be given up when it exits, and undoes that. */
void usp_emitter_load(void);
void usp_emitter_unload(void);

/* In the child of a fork, lets go of the parent's pools. */
void usp_emitter_after_fork(void);

/* Has the calling thread let go of pools whose sessions have ended. */
void usp_emitter_let_go(void);

/* Points the lane at its session's pool, and returns whether that is open. */
bool usp_emitter_follow(struct lane *lane, enum session session);

/* Names the thread in a lane that has just taken its first chunk. */
void usp_emitter_introduce(struct lane *lane);

/* The serial number of the recorder's pool, or 0 if there is no recorder. Answers an invitation. */
uint32_t usp_emitter_find_recorder(void);

/* The same, without a call while this thread holds a pool that a live recorder has adopted. */
static inline uint32_t emitter_recorder_serial(void)
{
    uint32_t serial = 0;
    if (USP_LIKELY(usp_emitter.level == 0)) {
        set_level(1);
        const struct pool *pool = usp_emitter.lanes[0][SESSION_RECORDER].pool;
        uint32_t status =
            pool ? atomic_load_explicit(&pool->view.header->status, memory_order_relaxed) : 0;
        if (status & POOL_OPEN && status != POOL_OPEN)
            serial = pool->serial;
        set_level(0);
    }
    return USP_LIKELY(serial != 0) ? serial : usp_emitter_find_recorder();
}

/* Whether this thread has a chunk of that pool, and a live recorder has adopted it. */
static USP_ALWAYS_INLINE bool emitter_is_recording(uint32_t serial)
{
    const struct lane *lane = &usp_emitter.lanes[0][SESSION_RECORDER];
    if (USP_UNLIKELY(usp_emitter.level != 0))
        return false;
    set_level(1);
    uint32_t status = POOL_CLOSED;
    if (USP_LIKELY(lane->serial == serial))
        status = atomic_load_explicit(lane->status, memory_order_relaxed);
    set_level(0);
    return status > POOL_CLOSED && status < POOL_OPEN;
}
