/*
 * A sample costs a microsecond or two if its stack is remembered, and some tens if the thread must
 * wait for the recorder. Each kind has a budget, and is thinned to fit it.
 */
#include "alloc/sampler.h"

#include <dlfcn.h>

#include "alloc/position.h"
#include "alloc/recorder.h"
#include "sys/clock.h"
#include "sys/linux.h"

enum {
    /* At the usual interval, a budget is one part in this many of the time. */
    PARTS = 64,
    USUAL_INTERVAL = 512 << 10,
    EVENT_NANOSECONDS = 2000,   /* with its release, and mostly the recorder's */
    WAKING_NANOSECONDS = 50000, /* any more is waiting for a CPU, which it would have anyway */
    LONGEST_WALK = 1000 * 1000, /* a longer one says nothing of the next */
};

THREAD_LOCAL size_t usp_countdown;

static THREAD_LOCAL struct {
    struct windows bytes; /* of length 0 until the first allocation */
    size_t granted;       /* where the countdown began */
    struct pace events, waits;
    struct windows thinned_events, thinned_waits;
} thread;

void usp_sampler_restart_thread(void)
{
    usp_countdown = thread.granted = thread.bytes.length = 0;
}

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

/* Whoever asks for a shorter interval is willing to pay for it. */
static uint64_t price_of(uint64_t cost)
{
    return cost * PARTS * least(usp_preload.interval, USUAL_INTERVAL) / USUAL_INTERVAL;
}

static void start_thread(void)
{
    usp_countdown = SIZE_MAX / 2; /* in case the clock is another library's, and allocates */
    uint64_t now = usp_sys_now(), seed = now ^ usp_sys_tid() << 40;
    usp_windows_init(&thread.bytes, usp_preload.interval, seed);
    thread.events = thread.waits = (struct pace){.set_at = now};
    thread.thinned_events = thread.thinned_waits = (struct windows){0};
    usp_countdown = thread.granted = 0;
}

/* One that fills a window stands for just itself. */
uint64_t usp_sample_weigh(const void *address, size_t size)
{
    bool is_on = session_channel();
    if (!is_on)
        usp_countdown = SIZE_MAX / 2;
    if (!is_on || !address)
        return 0;
    if (!thread.bytes.length)
        start_thread();
    uint64_t interval = thread.bytes.length;
    /* A signal handler that allocates may have come between any two of these steps. */
    usp_windows_advance(&thread.bytes, (thread.granted - usp_countdown) % interval);
    uint64_t bytes = size >= interval ? size : usp_windows_advance(&thread.bytes, size) * interval;
    usp_countdown = thread.granted = windows_room(&thread.bytes) % interval;
    return bytes;
}

/*
 * Samples that look alike are thinned together. Each such group then keeps its share exactly,
 * however it is mixed with the others. A poor likeness only gains nothing.
 */
static uint64_t thin_waits(const struct occasion *occasion, uint64_t bytes)
{
    uint64_t length = usp_pace_advance(&thread.waits, &usp_session.waits, occasion->time, bytes);
    if (bytes >= length)
        return bytes;
    uint64_t likeness = usp_cpython_hint() ?: occasion_hash(occasion);
    struct stratum *stratum = &usp_session.strata[likeness % STRATA];
    if (atomic_flag_test_and_set(&stratum->is_busy))
        return usp_thin(&thread.thinned_waits, length, occasion->time, bytes);
    bytes = usp_thin(&stratum->windows, length, occasion->time, bytes);
    atomic_flag_clear(&stratum->is_busy);
    return bytes;
}

static void ask_for_stack(struct channel *channel, const struct occasion *occasion,
                          struct channel_event *event)
{
    uint64_t walk = LONGEST_WALK;
    struct question *question =
        usp_recorder_ask(channel, event->tid, event->entry, occasion->position);
    if (question) {
        event->stack = question->stack;
        walk = least(walk, question->nanoseconds);
        usp_memos_add(&usp_session.memos, occasion, question);
        recorder_give_back(question);
    }
    uint64_t now = usp_sys_now(), waited = now - occasion->time;
    pace_skip(&thread.events, waited);
    pace_skip(&thread.waits, waited);
    usp_budget_spend(&usp_session.waits, now, price_of(least(waited, walk + WAKING_NANOSECONDS)),
                     event->bytes);
}

/* Fills in the thread and the stack, or makes the bytes 0. Walks start from this frame. */
__attribute__((noinline)) static void find_stack(struct channel *channel, uintptr_t caller,
                                                 struct channel_event *event)
{
    struct occasion occasion = {position_here(), caller, event->time};
    event->stack = usp_memos_recall(&usp_session.memos, &occasion, channel->first_stack);
    if (!event->stack)
        event->bytes = thin_waits(&occasion, event->bytes);
    if (!event->bytes)
        return;
    event->tid = usp_sys_tid();
    if (!event->stack)
        ask_for_stack(channel, &occasion, event);
}

static void tell_allocation(struct channel *channel, struct channel_event *event,
                            const void *address)
{
    usp_sample_release(address); /* of an earlier block, freed in a way that we do not see */
    event->block = usp_blocks_add(&usp_session.blocks, address);
    if (!event->block)
        usp_recorder_omit(channel, OMITS_RELEASES, "");
    if (usp_recorder_tell(channel, event))
        return;
    channel->lost++;
    if (event->block)
        usp_blocks_remove(&usp_session.blocks, event->block);
}

void usp_sample_take(const void *address, size_t size, uint64_t bytes, enum entry entry,
                     uintptr_t caller)
{
    struct channel *channel = session_channel();
    uint64_t now = usp_sys_now();
    uint64_t length = usp_pace_advance(&thread.events, &usp_session.events, now, bytes);
    if (!channel || !(bytes = usp_thin(&thread.thinned_events, length, now, bytes)))
        return;
    usp_budget_spend(&usp_session.events, now, price_of(EVENT_NANOSECONDS), bytes);
    struct channel_event event = {now, bytes, size, .entry = entry};
    find_stack(channel, caller, &event);
    if (event.bytes)
        tell_allocation(channel, &event, address);
}

void *usp_sample_allocation(void *address, size_t size, enum entry entry, uintptr_t caller)
{
    uint64_t bytes = usp_sample_weigh(address, size);
    if (bytes)
        usp_sample_take(address, size, bytes, entry, caller);
    return address;
}

static void release(uint32_t block)
{
    struct channel *channel = session_channel();
    if (channel &&
        !usp_recorder_tell(
            channel, &(struct channel_event){usp_sys_now(), .block = block, .entry = ENTRY_FREE}))
        usp_recorder_omit(channel, OMITS_RELEASES, "");
    usp_blocks_remove(&usp_session.blocks, block);
}

void usp_sample_release(const void *address)
{
    uint32_t block = usp_blocks_find(&usp_session.blocks, address);
    if (block)
        release(block);
}

uint32_t usp_sample_detach(const void *address)
{
    uint32_t block = usp_blocks_find(&usp_session.blocks, address);
    if (block)
        blocks_move(&usp_session.blocks, block, NULL);
    return block;
}

void usp_sample_settle(uint32_t detached, const void *address, bool is_released)
{
    if (detached && is_released)
        release(detached);
    else if (detached)
        blocks_move(&usp_session.blocks, detached, address);
}

/* Other code may then be loaded at the addresses that the memos hold. */
EXPORTED int dlclose(void *handle)
{
    static __typeof__(dlclose) *next;
    next = next ?: FIND_NEXT(dlclose);
    usp_session.memos.unloading++;
    int result = next(handle);
    usp_session.memos.generation++;
    usp_session.memos.unloading--;
    return result;
}
