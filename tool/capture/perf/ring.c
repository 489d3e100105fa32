/*
 * Merges the rings. A sample must come after the record of the mapping that it is in, which another
 * CPU may have written. That record was complete before the sample was taken, so it is enough to
 * read the clock first, and to leave for next time whatever is later than that.
 */
#include <sys/epoll.h>

#include "base/clock.h"
#include "capture/perf/events.h"

struct cursor {
    unsigned cpu;
    uint64_t head;
    struct perf_event_header header;
    struct perf_identity identity;
};

static const uint8_t *ring_data(const struct perf_ring *ring)
{
    return (const uint8_t *)ring->page + ring->page->data_offset;
}

static void *copy_out(const struct perf_ring *ring, uint64_t position, void *bytes, size_t size)
{
    size_t ring_size = ring->page->data_size, start = position % ring_size,
           first = MIN(size, ring_size - start);
    memcpy(mempcpy(bytes, ring_data(ring) + start, first), ring_data(ring), size - first);
    return bytes;
}

/* Whether the ring has a record from before `limit`. */
static bool peek(const struct perf_ring *ring, struct cursor *cursor, uint64_t limit)
{
    uint64_t tail = ring->page->data_tail;
    if (tail == cursor->head)
        return false;
    copy_out(ring, tail, &cursor->header, sizeof cursor->header);
    size_t at = cursor->header.type == PERF_RECORD_SAMPLE
                    ? sizeof cursor->header
                    : cursor->header.size - sizeof cursor->identity;
    copy_out(ring, tail + at, &cursor->identity, sizeof cursor->identity);
    return cursor->identity.time <= limit;
}

static const void *whole_record(const struct perf_events *events, const struct perf_ring *ring,
                                size_t size)
{
    size_t start = ring->page->data_tail % events->ring_size;
    return start + size <= events->ring_size ? ring_data(ring) + start
                                             : copy_out(ring, start, events->scratch, size);
}

void perf_events_drain(struct perf_events *events, perf_handler *handle, void *context)
{
    struct epoll_event ready[64];
    while (epoll_wait(events->poller, ready, G_N_ELEMENTS(ready), 0) == G_N_ELEMENTS(ready))
        continue;

    uint64_t limit = clock_now();
    g_autofree struct cursor *cursors = g_new(struct cursor, events->cpu_count);
    size_t count = 0;
    for (unsigned cpu = 0; cpu < events->cpu_count; cpu++) {
        const struct perf_ring *ring = &events->rings[cpu];
        if (!ring->page)
            continue;
        cursors[count] =
            (struct cursor){cpu, __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE)};
        count += peek(ring, &cursors[count], limit);
    }

    while (count > 0) {
        struct cursor *first = cursors;
        for (size_t i = 1; i < count; i++)
            if (cursors[i].identity.time < first->identity.time)
                first = &cursors[i];
        const struct perf_ring *ring = &events->rings[first->cpu];
        handle(context, whole_record(events, ring, first->header.size), &first->identity,
               first->cpu);
        __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + first->header.size,
                         __ATOMIC_RELEASE);
        if (!peek(ring, first, limit))
            *first = cursors[--count];
    }
}
